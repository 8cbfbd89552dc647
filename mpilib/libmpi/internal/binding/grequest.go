//go:build cgo

package binding

import (
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// A generalised request is an operation of the program's own, with its callbacks.
type generalised struct {
	onQuery, onFree, onCancel Address
	state                     int // in Fortran, the address of the program's variable
	fortran                   bool

	completed bool // MPI_Grequest_complete has been called
	freed     bool // MPI_Request_free came before that
}

// GrequestStart is MPI_Grequest_start.
func (c *Call) GrequestStart(onQuery, onFree, onCancel Address, state int, ref Ref) {
	g := &generalised{onQuery: onQuery, onFree: onFree, onCancel: onCancel, state: state, fortran: c.fortran}
	handOut(ref, nil, self.core.StartManual(c.name)).generalised = g
}

// GrequestComplete is MPI_Grequest_complete.
func (c *Call) GrequestComplete(handle Handle) {
	r := requests.get(handle)
	g := r.generalised
	if g == nil {
		raise(errRequest, "the request was not made by MPI_Grequest_start")
	}
	if g.completed {
		raise(errRequest, "the request has been completed before")
	}
	g.completed = true
	r.operation.Complete(nil)
	if g.freed {
		requests.remove(handle)
		checkRequest(g.free())
	}
}

// freeGeneralised is MPI_Request_free. The program's copy of the handle stays valid until MPI_Grequest_complete.
func freeGeneralised(ref Ref, g *generalised) {
	if g.completed {
		requests.free(ref)
		checkRequest(g.free())
		return
	}
	g.freed = true
	ref.setHandle(requests.null)
}

// query has the program fill in a status, even one that it ignores.
func (g *generalised) query(status Status) *core.Error {
	if status == 0 {
		status = Status(allocate(abi.statusSize))
		defer release(Address(status))
		status.setEmpty()
	}
	return g.call("query", g.onQuery, int(status))
}

func (g *generalised) free() *core.Error { return g.call("free", g.onFree) }

func (g *generalised) cancel() *core.Error {
	complete := Ref{at: allocate(4), width: 4}
	defer release(complete.at)
	complete.setBool(g.completed)
	if g.fortran {
		return g.call("cancel", g.onCancel, int(complete.at))
	}
	return g.call("cancel", g.onCancel, complete.get())
}

// call runs a callback with the program's state before args, and returns its failure. A null one does nothing.
func (g *generalised) call(name string, function Address, args ...int) *core.Error {
	var code int
	switch {
	case function == 0:
	case g.fortran:
		result := Ref{at: allocate(4), width: 4}
		defer release(result.at)
		callC(function, slices.Concat([]int{g.state}, args, []int{int(result.at)})...)
		code = result.get()
	default:
		code = callC(function, append([]int{g.state}, args...)...)
	}
	if code == 0 {
		return nil
	}
	cause := &failure{code, fmt.Errorf("the request's %s function returned %d", name, code)}
	return session.Describe("MPI_Grequest_start", core.NoRank, core.AnyTag, cause)
}
