//go:build cgo

package binding

import (
	"os"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// The process joins its job in the first MPI_Init or MPI_Session_init. Launchers let it do so only
// once, and a program that has made one session may make another, so such a program leaves when it exits.
var (
	session     *core.Session // nil until the process joins
	world, self *Comm
	finalized   bool // the process has left

	worldIsOpen, worldWasOpened bool // by MPI_Init
	hadSessions                 bool
)

var threadLevels = []string{"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"}

func grantThreadLevel(required int) int {
	if required < constant("MPI_THREAD_MULTIPLE") {
		return max(required, constant("MPI_THREAD_SINGLE"))
	}
	threaded.Store(true)
	return constant("MPI_THREAD_MULTIPLE")
}

// threadLevelName returns the name of the highest level that is not above the given one.
func threadLevelName(level int) string {
	found := threadLevels[0]
	for _, name := range threadLevels {
		if constant(name) <= level {
			found = name
		}
	}
	return found
}

// Init is MPI_Init.
func (c *Call) Init() { c.openWorld(constant("MPI_THREAD_SINGLE")) }

// InitThread is MPI_Init_thread.
func (c *Call) InitThread(required int, provided Ref) {
	c.openWorld(required)
	provided.set(grantThreadLevel(required))
}

func (c *Call) openWorld(requiredLevel int) {
	if worldWasOpened {
		raise(errOther, "MPI has been initialized before")
	}
	c.joinJob()
	worldIsOpen, worldWasOpened = true, true
	describeWorld(requiredLevel)
	announceInit(grantThreadLevel(requiredLevel))
	announceUse()
}

// joinJob makes the process a rank of its job, unless it is one.
func (c *Call) joinJob() {
	if session != nil {
		return
	}
	adoptEnvironment()
	session = core.OpenOrExit(core.Config{Policy: &policy, Program: program{}, Reword: cWords.Replace})
	world = predefineComm("MPI_COMM_WORLD", session.World())
	c.comm = world
	alone, err := world.core.Create(forever, world.core.Group().Include([]int{world.core.Rank()}), 0, "MPI_COMM_SELF")
	c.check(err)
	self = predefineComm("MPI_COMM_SELF", alone)
	predefineAttributes()
}

// requireSession refuses a call outside MPI_Init and MPI_Finalize, unless a session serves it.
func (c *Call) requireSession() {
	reason := "MPI_Init has not been called"
	if worldWasOpened {
		reason = "MPI_Finalize has already been called"
	}
	switch {
	case openSessions == 0 && hadSessions:
		raise(errOther, "%s, and every session has been finalized", reason)
	case openSessions == 0:
		raise(errOther, "%s", reason)
	case c.comm == world || c.comm == self:
		raise(errComm, "%s, and a session has no %s; use MPI_Comm_create_from_group", reason, c.comm.name)
	}
}

// adoptEnvironment shows Go what the program has changed with setenv and unsetenv.
func adoptEnvironment() {
	current := map[string]string{}
	for _, entry := range environment() {
		name, value, _ := strings.Cut(entry, "=")
		if _, seen := current[name]; !seen { // getenv finds the first
			current[name] = value
		}
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if _, kept := current[name]; !kept {
			_ = os.Unsetenv(name) // cannot fail
		}
	}
	for name, value := range current {
		if old, known := os.LookupEnv(name); !known || old != value {
			_ = os.Setenv(name, value) // fails only for an empty name, which no setting has
		}
	}
}

// Finalize is MPI_Finalize.
func (c *Call) Finalize() {
	c.comm = world
	if !worldIsOpen {
		raise(errOther, "MPI_Init has not been called, or MPI_Finalize has; a session ends with MPI_Session_finalize")
	}
	self.attributes.deleteAll(self.handle)
	world.attributes.deleteAll(world.handle)
	if hadSessions {
		c.awaitDetached(func(r *request) bool { return r.session() == nil })
	} else {
		c.leaveJob()
	}
	worldIsOpen = false
	forgetComms()
	world.errhandler, self.errhandler = errorsAreFatal, errorsAreFatal
	announceFinalize()
	announceUse()
}

// leaveJob ends the process's part in its job.
func (c *Call) leaveJob() {
	c.comm = world
	c.awaitDetached(func(r *request) bool { return !r.receives })
	flushOutput() // another rank may end the job while this one waits
	c.closeFiles()
	closePorts()
	c.awaitWindowUsers()
	c.check(session.CloseAfter(forever, detachedOperations()))
	c.check(session.Stop()) // the process goes on, and may free what receives were posted into
	finalized = true
}

// exitFunction is what the front calls when the process exits, if leavesAtExit.
var exitFunction = function{name: "exit", commIndex: -1, early: true, body: (*Call).leaveJob}

// leavesAtExit reports whether the program has finalized all that it opened, and is still in its job.
func leavesAtExit() bool { return !finalized && !worldIsOpen && openSessions == 0 }

// Abort is MPI_Abort.
func (c *Call) Abort(_ Handle, code int) {
	flushOutput()
	if session == nil || finalized {
		os.Exit(code)
	}
	session.Abort(code, nil)
}

// GetProcessorName is MPI_Get_processor_name.
func (c *Call) GetProcessorName(name Text, length Ref) {
	host, err := os.Hostname()
	if err != nil {
		raise(errOther, "%v", err)
	}
	length.set(name.set(host, limitOf("MPI_MAX_PROCESSOR_NAME")))
}

// AllocMem is MPI_Alloc_mem.
func (c *Call) AllocMem(size int, hints Handle, base Ref) {
	checkHints(hints)
	if size < 0 {
		raise(errArg, "size is %d; it must not be negative", size)
	}
	memory := allocate(size)
	if memory == 0 {
		raise(errNoMem, "%d bytes cannot be allocated", size)
	}
	base.set(int(memory))
}

// FreeMem is MPI_Free_mem.
func (c *Call) FreeMem(base Address) { release(base) }
