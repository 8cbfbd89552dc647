// Package native finds out where the ranks of other MPIs are, and whether they have stalled.
//
// A node's server has one [Monitor]. It sleeps through the first stall period. From then on it starts
// a sampler, a second process of this program, which looks at the ranks and sets breakpoints that
// only count. If one is hit, the sampler ends, and the next starts half a period later. If none is
// hit for a whole period while some rank waits, the monitor raises an alarm. The sampler is a
// process of its own because it reads files and memory that the job controls, and may hang or crash.
//
//	sampler   that process: which MPI call a rank is in, and what would be progress
//	probe     perf, ptrace and /proc
//	unwind    frames, symbols and source lines
//
// The package knows only its own node, and no peers, tags or communicators. It prints no report and ends no job.
package native
