//go:build cgo

package binding

import (
	"errors"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// An errhandler says what an error does. The zero value returns it.
type errhandler struct {
	sharedHandle
	fatal    bool
	function Address    // of the program's
	kind     objectKind // that the function takes
	fortran  bool       // the function is Fortran's
}

// An errorTarget is the part of a communicator, window, file or session that its errors go to.
type errorTarget struct {
	handle     Handle
	errhandler *errhandler
}

var errorsAreFatal, errorsReturn *errhandler

func predefineErrhandlers() {
	predefine := func(name string, fatal bool) *errhandler {
		h := &errhandler{fatal: fatal}
		h.sharedHandle = sharedHandle{errhandlers.predefine(name, h), 1}
		return h
	}
	errorsAreFatal = predefine("MPI_ERRORS_ARE_FATAL", true)
	predefine("MPI_ERRORS_ABORT", true)
	errorsReturn = predefine("MPI_ERRORS_RETURN", false)
}

// blamed returns the object that the call's error belongs to, or nil outside a session.
// Without one of its own that is MPI_COMM_SELF, as in MPI 4. Programs from before
// set only MPI_COMM_WORLD's handler, so that serves until the other has been set.
func (c *Call) blamed() *errorTarget {
	switch {
	case c.target != nil:
		return c.target
	case session == nil || finalized:
		return nil
	case c.comm != nil:
		return &c.comm.errorTarget
	case self.errhandlerIsSet:
		return &self.errorTarget
	}
	return &world.errorTarget
}

func (c *Call) errhandler() *errhandler {
	if target := c.blamed(); target != nil {
		return target.errhandler
	}
	return errorsAreFatal
}

// handle gives a failure to the error handler.
func (c *Call) handle(f *failure) {
	h := c.errhandler()
	if h.fatal {
		c.endJob(f.err)
	}
	if errors.Is(f.err, mpierr.ErrMismatch) {
		policy.programKnows.Store(true)
	}
	latestErrors[f.code] = fmt.Sprintf("in %s: %v", c.name, inCWords{causeOf(f.err)})
	c.code = f.code
	c.handler = h.function
	c.handlerComm = Handle(c.blamed().handle.in(h.fortran))
	c.handlerCode = f.code
}

func causeOf(err error) error {
	if e, ok := errors.AsType[*core.Error](err); ok {
		return e.Err
	}
	return err
}

// endJob ends every rank, with one message that names the call. It does not return.
func (c *Call) endJob(err error) {
	flushOutput()
	call := c.name
	if source := c.site.source(); source != "" {
		call += " at " + source
	}
	cause := inCWords{causeOf(err)}
	if session == nil || finalized {
		fmt.Fprintf(os.Stderr, "%s%s: %v\n", core.Prefix, call, cause)
		os.Exit(core.ExitFailure)
	}
	described := session.Describe(call, core.NoRank, core.AnyTag, cause)
	if e, ok := errors.AsType[*core.Error](err); ok {
		described.Peer, described.Tag = e.Peer, e.Tag
	}
	session.Fail(described)
}

func createErrhandler(kind objectKind, function Address, handle Ref) {
	if function == 0 {
		raiseNull("the function")
	}
	h := &errhandler{function: function, kind: kind, fortran: handle.isFortranHandle()}
	handle.setHandle(errhandlers.share(h, &h.sharedHandle))
}

// errhandlerFor returns a handler that is predefined, or was made for that kind of object.
func errhandlerFor(kind objectKind, handle Handle) *errhandler {
	h := errhandlers.get(handle)
	if h.function != 0 && h.kind != kind {
		raise(errErrhandler, "the error handler was made for %s, not for %s", h.kind, kind)
	}
	return h
}

func (t *errorTarget) handOutErrhandler(handle Ref) {
	handle.setHandle(errhandlers.share(t.errhandler, &t.errhandler.sharedHandle))
}

func (c *Call) callErrhandler(t *errorTarget, code int) {
	if t.errhandler.fatal {
		c.endJob(fmt.Errorf("the program raised error %d: %s", code, describeCode(code)))
	}
	c.handler = t.errhandler.function
	c.handlerComm = Handle(t.handle.in(t.errhandler.fortran))
	c.handlerCode = code
}

// CommCreateErrhandler is MPI_Comm_create_errhandler.
func (c *Call) CommCreateErrhandler(function Address, handle Ref) {
	createErrhandler(forComms, function, handle)
}

// CommSetErrhandler is MPI_Comm_set_errhandler.
func (c *Call) CommSetErrhandler(comm *Comm, handle Handle) {
	comm.errhandler = errhandlerFor(forComms, handle)
	comm.errhandlerIsSet = true
}

// CommGetErrhandler is MPI_Comm_get_errhandler.
func (c *Call) CommGetErrhandler(comm *Comm, handle Ref) { comm.handOutErrhandler(handle) }

// CommCallErrhandler is MPI_Comm_call_errhandler.
func (c *Call) CommCallErrhandler(comm *Comm, code int) { c.callErrhandler(&comm.errorTarget, code) }

// ErrhandlerFree is MPI_Errhandler_free.
func (c *Call) ErrhandlerFree(handle Ref) {
	errhandlers.unshare(&errhandlers.get(handle.handle()).sharedHandle)
	handle.setHandle(errhandlers.null)
}
