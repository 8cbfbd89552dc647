// Package grace is the table of waits on which blame rests.
//
// One fault brings on others, in ranks, servers, the head and the launcher. The user must read of
// the cause, once. So whoever knows less waits for whoever knows more, and these periods must keep
// an order, which grace_test.go states. It also checks those of the C in slurmplugin/shim:
//
//	HOLD_MS        hold.c      slurmstepd waits for the server to report its last task
//	ANSWER_MS      task.c      a task waits for the server to give it its environment
//	VERDICT_MS     progress.c  a task whose server has died waits for the head to say so
//	OWN_END_MS     srun.c      srun lets the servers kill the ranks before it has Slurm do so
//	KILLED_END_MS  srun.c      srun then waits for Slurm to report the tasks
//	HEAD_END_MS    srun.c      srun waits for the head to close
//
// The package holds no logic, no setting and no timeout that has no bearing on blame.
package grace

import "time"

// A server, on the way from a rank's end to a report.
const (
	// Tick is the unit in which long waits are counted, so that time spent suspended does not count.
	Tick = 100 * time.Millisecond
	// ExitStatus is the wait for the status of a rank whose connection has ended. A script may
	// go on after its MPI program has died, and then no status comes.
	ExitStatus = 200 * time.Millisecond
	// ConnectionEnd is the wait for the connection of a rank that has exited. Its finalize or
	// abort may still be unread, or a child may hold the connection open.
	ConnectionEnd = time.Second
	// LastMessage replaces it once the head asks for faults. Peers may see a death at once,
	// since a child that holds the connection need not hold the rank's other descriptors.
	LastMessage = 100 * time.Millisecond
	// ReportBatch lets ranks that end together share a message to the head.
	ReportBatch = 2 * time.Millisecond
	// NeedsPeers is how long a rank runs before it is taken to need a peer that has ended.
	// A Go rank enters no fence at init, so nothing else would show it.
	NeedsPeers = time.Second
	// JobSignal is how long ranks have to follow the first that dies of a signal to the whole job.
	// After SIGTERM in a Slurm job the head then waits for Slurm, since they may be saving their work.
	JobSignal = 3 * time.Second
	// AbortHold is how long a process that aborts is kept stopped for the verdict.
	// Dead, it would make its peers fail first.
	AbortHold = 3 * time.Second
	// RanksKilled is how long a server waits for the ranks that it has killed.
	RanksKilled = time.Second
	// ServerClose bounds a server's wait to leave, and so to log a verdict that is on its way.
	ServerClose = 1500 * time.Millisecond
)

// A server that has no head.
const (
	// HeadJoin is how long a head that does not answer can delay a node's ranks.
	HeadJoin = 3 * time.Second
	// VersionMismatch is the head's time to name a mismatch before the server acts alone.
	VersionMismatch = 3 * time.Second
	// OwnReport lets a server's own report reach the user before it kills its ranks. It travels
	// as a rank's output, which srun stops reading once the tasks are gone, if one was killed.
	OwnReport = 500 * time.Millisecond
	// SigtermSkew is how much later than the batch script, and so the head, a node may get Slurm's SIGTERM.
	SigtermSkew = 2 * time.Second
	// Orphaned is how long a server without slurmstepd waits for tasks, which may never have started.
	Orphaned = 5 * time.Second
)

// The head, on the way from the first report to the verdict.
const (
	// FaultWindow is how long the head listens for a cause whose report is slower than its effect's.
	FaultWindow = 250 * time.Millisecond
	// KilledWindow replaces it after a signal or a lost node. A step that is cancelled
	// loses ranks and servers on every node, though not at one instant.
	KilledWindow = 600 * time.Millisecond
	// AllLostWindow replaces it when every server is gone. If the host has not closed the
	// head by then, it was no cancellation.
	AllLostWindow = 2500 * time.Millisecond
	// SurvivorWindow is the time for ranks that asked to survive failures to give up,
	// before a death is a mere notice.
	SurvivorWindow = time.Second
	// FaultQuery is how long the verdict waits for the last reports of a server that is slow,
	// stopped or cut off.
	FaultQuery = time.Second
	// Termination is how long the head waits for the servers to clear their nodes.
	Termination = RanksKilled + 2*Tick
	// EndingBatch lets endings share a message to the servers. When a job ends well,
	// most servers are gone before it has passed.
	EndingBatch = 50 * time.Millisecond
	// Unreachable is a node's time to leave or to be lost, before another's complaint of it counts.
	Unreachable = 2 * time.Second
	// HeadClose is how long a head that is closed waits for the servers' last reports.
	HeadClose = 2 * time.Second
)

// A Slurm job after SIGTERM, on the way to the time when Slurm's SIGKILL is overdue.
const (
	// SlurmQuery bounds each question to scontrol.
	SlurmQuery = 10 * time.Second
	// DefaultKillWait is Slurm's own default, for when scontrol does not answer.
	DefaultKillWait = 30 * time.Second
	// NearTimeLimit is how long before the time limit SIGTERM is taken for a warning of it.
	NearTimeLimit = time.Hour
	// TimeLimitCheck is how late slurmctld, which looks twice a minute, may act on a time limit.
	TimeLimitCheck = time.Minute
)

// How much later than a rank's plain death a fault may be seen and still be named as the cause.
const (
	// SetupLead is for a mismatch of versions or libraries, which explains anything that follows.
	SetupLead = time.Minute
	// NodeLostLead is for a lost node, whose ranks' peers may notice before the head does.
	NodeLostLead = time.Second
	// KilledLead is for SIGKILL, which no peer's failure brings on.
	KilledLead = 500 * time.Millisecond
	// AbortLead is negative, since libraries abort when a peer dies.
	AbortLead = -100 * time.Millisecond
)

// A Go rank.
const (
	// AuditBatch is how long after a collective call its history is passed on. Calls in between
	// share the message, so the audit costs a busy communicator next to nothing.
	AuditBatch = 200 * time.Millisecond
	// AuditReport is how long a rank waits for a neighbour's history, which should come at once.
	AuditReport = time.Second
	// SecondaryError holds back the report of an error that only follows from another rank's,
	// so that the user reads of the cause.
	SecondaryError = 2 * time.Second
	// PeerDeath is how long the launcher, which knows more, has to end the job after a peer's death.
	PeerDeath = SecondaryError + time.Second
	// DeathProof is how long an agreement waits, for a rank whose link has ended, for proof that
	// the rank has too. After that the network is blamed.
	DeathProof = 10 * time.Second
	// ProgramError is how long a program may go on after an error of its own making.
	// One that drops the error would often hang, and never come to its end.
	ProgramError = 3 * time.Second
	// ManagerLoss is how long a rank that has lost its process manager waits to be killed.
	// Whoever kills it knows more, and reports the fault once.
	ManagerLoss = 3 * time.Second
	// SilentRank keeps a rank that says nothing alive while another prints, since
	// launchers may end a job on its first exit.
	SilentRank = 500 * time.Millisecond
	// OutputDelivery is allowed for output to get from a node to the user. Nothing confirms that it has.
	OutputDelivery = 250 * time.Millisecond
	// AbortAnswer bounds the wait for a launcher to act on an abort.
	AbortAnswer = 4 * time.Second
)

// The launcher.
const (
	// SignalHold is how long, in a Slurm job, a signal is held in case Slurm gives it to the ranks itself.
	SignalHold = 500 * time.Millisecond
	// SignalSkew is how much later than another a process may get its copy of one signal from Slurm.
	SignalSkew = 3 * time.Second
	// RelayDrop holds back the news that a server has gone. When a job ends well, so have the others by then.
	RelayDrop = 20 * time.Millisecond
	// FailedOutput is how long a process that a rank has left running may hold the output of a failed job open.
	FailedOutput = 3 * time.Second
	// SilentDaemon is how long a killed job waits for a daemon that says nothing.
	SilentDaemon = 2 * time.Second
)
