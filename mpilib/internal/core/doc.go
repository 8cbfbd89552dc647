// Package core is the MPI runtime beneath every binding: sessions, communicators,
// requests, groups, topologies, windows and files.
//
// [Open] joins the job and starts an engine with its transports. Communicators
// derive from [Session.World], and [Session.Close] ends the rank's part. In
// between, each call takes the engine's lock for itself, so no binding does.
//
// The package deals in bytes and [datatype.Buffer], never in a language's element
// types. It checks only what needs its state, such as whether a file is closed:
// a binding checks ranks, tags and lengths first. Where all ranks must hear of one
// rank's bad argument, the call takes that error as mistake.
//
// An error is returned plain, or as an [*Error] where the package knows more of the
// call than the binding does. It has no effect until it reaches the session's
// [ErrorPolicy], which is the binding's. A parameter named op is what profiles,
// stall reports and errors call the operation.
package core
