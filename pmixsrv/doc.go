// Package pmixsrv is the process manager's side of PMIx and PMI for one step.
//
// A step has one Head, wherever it was launched from, and one Server on each node. A server
// joins the head with the step's token and gets the step key and the rank map. Its ranks then
// connect, commit data, fence and fetch each other's data. Fences run over a tree of the servers
// and fetches go straight to the owner; the head only holds addresses, published names and the
// verdict on a fault. A server leaves when its ranks have exited, which may be long before the
// others do. Jobs made by MPI_Comm_spawn live in the head and servers of the step that made them.
// Any number of heads and servers can share a process.
//
// The package does not know Slurm, start a step's first ranks, forward their output or carry
// MPI messages.
package pmixsrv
