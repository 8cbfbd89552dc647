// Package coll chooses and runs the algorithms of collective operations.
//
// A session has a [Table], in which each communicator opens a [Sequence]. That puts the
// communicator's collectives in order, records each in the audit, and gives them its [Runner]
// one at a time. An algorithm is sequential code, written once: a blocking call runs it on
// the caller's goroutine, and a nonblocking one on the sequence's worker. The first call
// works out which ranks share a node, and an early one maps a board for them (choose.go).
// Closing the sequence returns the board to a pool, which keeps it for a moment (board_pool.go).
//
// The digest of all calls so far is the tag of a call's messages and the flag of its
// posts on a board. Ranks that disagree on any call therefore never take each other's data.
//
// Each algorithm's file gives its cost for p ranks and n bytes, where α is the
// time to deliver a message, β to move a byte and γ to combine a byte.
//
// The package does not check arguments, which the binding has done, and knows nothing of
// transports. The algorithms for shared memory are in package board, finding and naming a
// mismatch is in audit, and agreement after failures is in agree.
package coll
