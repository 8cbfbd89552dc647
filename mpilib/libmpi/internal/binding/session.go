//go:build cgo

package binding

import (
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

const (
	errSession  errorClass = "MPI_ERR_SESSION"
	forSessions objectKind = "sessions"

	worldSet = "mpi://WORLD"
	selfSet  = "mpi://SELF"
)

// An mpiSession is what MPI_Session_init makes. All stand on the process's one session of core.
type mpiSession struct {
	errorTarget
	threadLevel int
	sendBuffer  sendBuffer
}

var (
	sessions     handleTable[mpiSession]
	openSessions int

	processSets = []string{worldSet, selfSet}
)

// sessionArg returns a session, and makes its error handler the call's.
func (c *Call) sessionArg(h Handle) *mpiSession {
	s := sessions.get(h)
	c.target = &s.errorTarget
	return s
}

// useErrhandler gives the call's errors to the handler of the object that it makes.
func (c *Call) useErrhandler(kind objectKind, handler, null Handle) {
	c.target = &errorTarget{handle: null, errhandler: errhandlerFor(kind, handler)}
}

// SessionInit is MPI_Session_init.
func (c *Call) SessionInit(hints, handler Handle, handle Ref) {
	handle.setHandle(sessions.null)
	c.useErrhandler(forSessions, handler, sessions.null)
	s := &mpiSession{errorTarget: *c.target, threadLevel: grantThreadLevel(threadLevelHint(hints))}
	if finalized {
		raise(errOther, "the process left its job in MPI_Finalize, since it had not made a session; make the first one before that call")
	}
	c.joinJob()
	s.handle = sessions.add(s)
	openSessions++
	hadSessions = true
	announceUse()
	handle.setHandle(s.handle)
}

// threadLevelHint returns the level that a session asks for, which by default is the highest.
func threadLevelHint(hints Handle) int {
	name := hint(hints, "thread_level")
	if name == "" {
		return constant("MPI_THREAD_MULTIPLE")
	}
	if !strings.HasPrefix(name, "MPI_THREAD_") || constant(name) == absent {
		raise(errInfoValue, "thread_level is %q; it must be one of %s", name, strings.Join(threadLevels, ", "))
	}
	return constant(name)
}

// SessionFinalize is MPI_Session_finalize. It waits only for the operations that the program cannot wait for itself.
func (c *Call) SessionFinalize(handle Ref) {
	s := c.sessionArg(handle.handle())
	c.awaitDetached(func(r *request) bool { return r.session() == s })
	forgetComms()
	sessions.free(handle)
	openSessions--
	announceUse()
}

// SessionGetInfo is MPI_Session_get_info.
func (c *Call) SessionGetInfo(h Handle, used Ref) {
	s := c.sessionArg(h)
	handOutInfo(used, infoEntry{"thread_level", threadLevelName(s.threadLevel)}, memoryKinds)
}

// SessionGetNumPsets is MPI_Session_get_num_psets.
func (c *Call) SessionGetNumPsets(h, hints Handle, n Ref) {
	c.sessionArg(h)
	checkHints(hints)
	n.set(len(processSets))
}

// SessionGetNthPset is MPI_Session_get_nth_pset.
func (c *Call) SessionGetNthPset(h, hints Handle, n int, room Ref, name Text) {
	c.sessionArg(h)
	checkHints(hints)
	if n < 0 || n >= len(processSets) {
		raise(errArg, "n is %d, but there are %d process sets", n, len(processSets))
	}
	c.giveString(processSets[n], room, name)
}

// processSet returns the members of a set. Programs for other MPIs write its name in either case.
func processSet(name string) core.Group {
	switch {
	case strings.EqualFold(name, worldSet):
		return world.core.Group()
	case strings.EqualFold(name, selfSet):
		return self.core.Group()
	}
	raise(errArg, "%q is not a process set; there are %s", name, strings.Join(processSets, " and "))
	return core.Group{}
}

// SessionGetPsetInfo is MPI_Session_get_pset_info.
func (c *Call) SessionGetPsetInfo(h Handle, name string, result Ref) {
	c.sessionArg(h)
	handOutInfo(result, infoEntry{"mpi_size", strconv.Itoa(processSet(name).Size())})
}

// GroupFromSessionPset is MPI_Group_from_session_pset.
func (c *Call) GroupFromSessionPset(h Handle, name string, group Ref) {
	s := c.sessionArg(h)
	handOutGroup(group, s.own(processSet(name)))
}

// own marks a group, and so those that are made from it, as the session's. A nil session is MPI_Init's.
func (s *mpiSession) own(g core.Group) core.Group {
	if s == nil {
		return g
	}
	return g.OwnedBy(int(s.handle))
}

// SessionCreateErrhandler is MPI_Session_create_errhandler.
func (c *Call) SessionCreateErrhandler(function Address, handle Ref) {
	createErrhandler(forSessions, function, handle)
}

// SessionSetErrhandler is MPI_Session_set_errhandler.
func (c *Call) SessionSetErrhandler(h, handler Handle) {
	s := c.sessionArg(h)
	s.errhandler = errhandlerFor(forSessions, handler)
}

// SessionGetErrhandler is MPI_Session_get_errhandler.
func (c *Call) SessionGetErrhandler(h Handle, handler Ref) {
	c.sessionArg(h).handOutErrhandler(handler)
}

// SessionCallErrhandler is MPI_Session_call_errhandler.
func (c *Call) SessionCallErrhandler(h Handle, code int) {
	c.callErrhandler(&c.sessionArg(h).errorTarget, code)
}

// resourceColor returns the color by which hints split comm: by node, by process set, or not at all.
func resourceColor(comm *Comm, hints Handle) int {
	resource, set := hint(hints, "mpi_hw_resource_type"), hint(hints, "mpi_pset_name")
	switch {
	case resource == "mpi_shared_memory":
		return comm.core.FirstToShareMemory()
	case resource == nodeResource:
		return comm.core.FirstOnThisNode()
	case strings.EqualFold(set, worldSet) || strings.EqualFold(set, selfSet):
		all := comm.core.Group()
		return all.Intersection(processSet(set)).RanksIn(all)[0]
	}
	return core.NoColor
}
