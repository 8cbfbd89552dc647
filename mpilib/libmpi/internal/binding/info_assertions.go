//go:build cgo

package binding

import "strconv"

var assertionKeys = [...]string{
	"mpi_assert_no_any_tag",
	"mpi_assert_no_any_source",
	"mpi_assert_exact_length",
	"mpi_assert_allow_overtaking",
	"mpi_assert_strict_persistent_collective_ordering",
}

// assertions are what the program promises about a communicator. They are kept for it to read, and change nothing.
type assertions [len(assertionKeys)]bool

// set takes those that hints has. A value that is not a boolean is ignored, as any hint may be.
func (a *assertions) set(hints Handle) {
	for i, key := range assertionKeys {
		if value := hint(hints, key); value == "true" || value == "false" {
			a[i] = value == "true"
		}
	}
}

// CommSetInfo is MPI_Comm_set_info.
func (c *Call) CommSetInfo(comm *Comm, hints Handle) { comm.assertions.set(hints) }

// CommGetInfo is MPI_Comm_get_info.
func (c *Call) CommGetInfo(comm *Comm, used Ref) {
	var entries []infoEntry
	for i, key := range assertionKeys {
		entries = append(entries, infoEntry{key, strconv.FormatBool(comm.assertions[i])})
	}
	handOutInfo(used, append(entries, memoryKinds)...)
}
