//go:build cgo

package binding

import (
	"context"
	"fmt"
	"runtime/debug"
)

// A function is an entry of the table.
type function struct {
	name       string
	commIndex  int // of the argument whose error handler applies, or -1
	early      bool
	collective bool
	body       func(*Call)
}

// functions is set by generated code, which only make's build has.
var functions []function

// forever is the context of every call, since C has no way to give one up.
var forever = context.Background()

// A Call is one MPI call in progress. Its exported methods are MPI's functions.
type Call struct {
	*function
	origin
	thread  *thread // nil for MPI_Abort, which takes no lock
	args    Address
	fortran bool

	scattered bool // a buffer is an array section of Fortran's that the call cannot keep

	callState
	batch batch
	plain plainAllreduce
}

// callState is what every call starts with as zero.
type callState struct {
	comm       *Comm        // whose error handler applies, if any
	target     *errorTarget // whose handler applies instead, if the call is on another kind of object
	skips      bool         // a failure now must take the collective's place in the order of calls
	started    Ref          // where the request goes, if this is a nonblocking or persistent collective
	persistent bool         // it is the latter

	code        int
	handler     Address // for the front to call, with the next two
	handlerComm Handle
	handlerCode int
}

func (c *Call) run() {
	debug.SetPanicOnFault(true)
	defer func() {
		if value := recover(); value != nil {
			c.recovered(value)
		}
	}()
	if c.thread != nil {
		postDeferred()
	}
	if c.commIndex >= 0 {
		c.comm = comms.find(Handle(c.arg(c.commIndex)))
	}
	if !worldIsOpen && !c.early {
		c.requireSession()
	}
	c.skips = c.collective && c.comm != nil
	c.body(c)
}

func (c *Call) checkSections() {
	if c.scattered {
		raise(errBuffer, "a buffer is an array section with gaps, which this call cannot keep with that count and datatype; pass a contiguous array")
	}
}

// recovered ends a call that has raised an error or panicked.
func (c *Call) recovered(value any) {
	switch cause := value.(type) {
	case *failure:
		c.resume()
		if c.skips && !c.errhandler().fatal {
			_ = c.comm.core.SkipCollective(c.name, cause) // which returns the same error
		}
		if !c.thread.threw() { // or else the program gets its exception instead
			c.handle(cause)
		}
	case fatalError:
		c.endJob(cause)
	case interface{ Addr() uintptr }:
		c.faulted(Address(cause.Addr()))
	default:
		c.endJob(fmt.Errorf("%v; check the call's pointers, or else report this fault in gompi: %s", cause, debug.Stack()))
	}
}

// beginCollective says that the call's arguments are good, and that core now counts it.
func (c *Call) beginCollective() { c.skips = false }

// firstIndex is what the caller's language calls the first entry of an array.
func (c *Call) firstIndex() int {
	if c.fortran {
		return 1
	}
	return 0
}
