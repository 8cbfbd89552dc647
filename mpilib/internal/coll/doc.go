// Package coll runs collective operations over the engine's messages and shared memory.
//
// Each communicator has a [Lane], on which its collectives take turns. The
// first one works out which ranks share a node, and an early one maps a board for them.
// An algorithm is plain sequential code, written once: a blocking call runs it
// on the caller's goroutine, and a nonblocking one on the lane's worker.
//
// A lane keeps a digest of every call made on it, and uses it as the tag of its
// messages and the flag of its posts. Ranks that disagree on any call therefore
// never take each other's data. The [Auditor] then finds the call that they
// disagree on, by passing recent history round the ring of ranks.
//
// Each algorithm's file gives its cost for p ranks and n bytes, where α is the
// time to deliver a message, β to move a byte and γ to combine a byte.
//
// The package does not check arguments, which package mpi has done, and knows
// nothing of transports.
package coll
