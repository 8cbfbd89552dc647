// Package mpi passes messages between the ranks of a parallel job, with the
// semantics of the MPI standard and no C underneath.
//
// A program hands its work to [Main], or brackets it with [Init] and
// [Session.Close]. Either way it gets a [Comm] that holds every rank of the job.
// The same binary runs under srun, under gompi run, and alone as a job of one.
//
// # Buffers
//
// A message is a slice of any type without pointers. Once a blocking call
// returns, for whatever reason, or a wait reports completion, the library has
// finished with the slice. Empty slices are legal, and match any element type.
// Other messages carry a fingerprint of their element's layout, not of its name:
// int matches int64 on a 64-bit host, and padding is transmitted.
//
// # Cancellation
//
// A call whose context is already done starts nothing. Cancelling a probe or an
// unmatched receive loses nothing. Cancelling a transfer that the peer knows of,
// or a collective that has started, revokes the communicator: every rank then
// gets [ErrRevoked] where it would have hung. If completion wins the race, the
// call succeeds.
//
// # Goroutines
//
// Point-to-point calls are always safe together, and the sends of one goroutine
// to one peer match in order. Collectives take turns on a communicator. Transfers
// advance even while the program does not call the library. A send may wait until
// it is matched.
//
// # Errors
//
// Calls return an [*OpError] that wraps one of the package's Err values, or the
// context's error. [ErrTruncated], [ErrType], [ErrMismatch] and a wait for a rank
// that has finished mean that the program is wrong. Unless the program has shown
// that it expects such an error, by finding it with [errors.Is], the job ends
// with that error even if the caller drops it.
//
// The package has no buffered or ready sends, error handlers, attributes or
// displacement arrays.
package mpi
