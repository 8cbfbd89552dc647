// Package mpi passes messages between the ranks of a parallel job, with the
// semantics of the MPI standard and no C underneath.
//
// A program hands its work to [Main], or brackets it with [Init] and
// [Session.Close]. Either way it gets a [Comm] that holds every rank of the job.
// The same binary runs under srun, under gompi run, and alone as a job of one.
// On macOS a program runs alone or under package mpitest, and cannot join a launcher's job.
//
// # Buffers
//
// A message is a slice of any type without pointers. Once a blocking call
// returns, for whatever reason, or a wait reports completion, the library has
// finished with the slice. Empty slices are legal, and match any element type.
// Other messages carry a fingerprint of their element's layout, not of its name:
// int matches int64 on a 64-bit host, and padding is transmitted. Buffers of one
// call that overlap give either the right result or [ErrInvalid].
//
// # Cancellation
//
// A call whose context is already done moves no data, except [Message.Recv] and a
// plan that has had [Plan.Add]. A collective still takes its place in the order. If
// completion wins the race, the call succeeds.
//
// A cancelled receive loses no message. One that has matched goes on while data
// arrives. If the sender is quiet for 0.1 s, it returns the context's error and
// leaves the message for the next receive; its buffer may hold a part of it.
// A matched send also goes on while data moves. A send that returns the context's
// error alone is never received.
//
// These revoke the communicator, so that every rank gets [ErrRevoked] where it
// would have hung:
//   - cancelling a collective or a partitioned transfer that has started;
//   - a collective that fails before it starts on some ranks only, or a neighbour exchange on any;
//   - a peer that is quiet for 1 s during a cancelled send, or during a cancelled
//     receive whose message a later one has overtaken in another receive.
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
// context's error. Some are program errors, which mean that the program is wrong:
// [ErrTruncated], [ErrType], [ErrMismatch], [ErrInvalid] from a call that
// communicates or waits, and [ErrRankFailed] for a rank that has finished or cannot
// be reached, other than with an answer of [Comm.Agree]. Such an error ends the job,
// even if nobody waits for it or looks at it. The call returns it, and the program has
// three seconds, or until [Session.Close], to end the job in its own words. A program
// that handles program errors and goes on says so with [ExpectErrors].
//
// The package has no buffered or ready sends, error handlers, attributes or
// displacement arrays.
package mpi
