//go:build cgo

package binding

import "strings"

// cWords replaces what core's messages say in terms of package mpi. Another rank may have
// made the text, so it is done last. Each phrase is long, to leave the program's own names alone.
var cWords = strings.NewReplacer(
	"called Session.Close", "called MPI_Finalize",
	": Close: ", ": MPI_Finalize: ",
	"called Comm.Close", "called MPI_Comm_free",
	"called NewIntercomm", "called MPI_Intercomm_create",
	"called SplitNode", "called MPI_Comm_split_type",
	"give each goroutine its own with Dup", "give each thread its own with MPI_Comm_dup",
	"; enlarge it or use AppendRecv", "; enlarge it, or find the length with MPI_Probe",
	"the session is closed", "MPI_Finalize has been called",
	"the communicator is closed", "the communicator has been freed",
	"has closed the communicator", "has freed the communicator",
	"the window is closed", "the window has been freed",
)

// inCWords is an error as a program in C or Fortran should read it.
type inCWords struct{ error }

func (e inCWords) Error() string { return cWords.Replace(e.error.Error()) }
func (e inCWords) Unwrap() error { return e.error }
