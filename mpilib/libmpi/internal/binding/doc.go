//go:build cgo

// Package binding gives MPI's C and Fortran interface its meaning, over package core.
//
// A front loads it as a shared library, and attaches with a description of its ABI. From
// then on each MPI call arrives as a place in the table and an array of integers (entry.go).
// Generated code turns those into arguments (unmarshal.go), and runs the method of [Call] that has
// the function's name. MPI_Init opens the process's one session, and MPI_Finalize closes it.
//
// Nothing here is written for one ABI. Constants are variables that the front fills in (abi.go),
// and Fortran differs only in what a [Call] is asked: widths, strings, indices and callbacks.
//
// A method fails by [raise], which unwinds to [Call.run]. That gives the error to the
// communicator's handler. No panic crosses C, since a callback's own MPI calls have their own run.
//
// One lock guards the package's state (lock.go). It holds no protocol.
// The front answers the commonest calls by itself, from what shortcuts.go tells it.
package binding
