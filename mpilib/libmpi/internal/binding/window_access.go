//go:build cgo

package binding

import (
	"math"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// Other MPIs read a short operand at once, and programs that reuse its variable too early work there.
const shortOperand = 256

// An access is a transfer whose arguments are being checked.
type access struct {
	rma.Transfer
	window       *window
	displacement int
	count        int
	targetType   *dataType // nil if count is 0
	size         int       // of the target buffer, and then of what moves
}

// newAccess checks the arguments that describe the target.
func (c *Call) newAccess(action rma.Action, rank, displacement, count int, h, win Handle) *access {
	a := &access{window: c.window(win), displacement: displacement, count: count}
	a.Name, a.Action, a.Target = c.name, action, core.NoRank
	checkCount(count)
	if count > 0 || h != datatypes.null {
		a.targetType = committedType(h)
		a.size = product(count, a.targetType.size)
	}
	if a.window.isTarget("target_rank", rank) {
		a.window.checkAccess(rank)
		a.Target = rank
	}
	return a
}

func (a *access) moves() bool { return a.size > 0 && a.Target != core.NoRank }

// readFrom sets the operand, which like a message may be shorter than the buffer that it goes to.
func (a *access) readFrom(origin datatype.Buffer) {
	a.Operand = origin
	if a.Target != core.NoRank && origin.Size() > a.size {
		raise(errTruncate, "the origin buffer has %d bytes, but the target buffer holds %d", origin.Size(), a.size)
	}
	a.size = origin.Size()
	if a.moves() && a.size <= shortOperand {
		a.Operand = copyOf(origin)
	}
	a.checkType("origin", origin.Type)
}

// writeTo sets the buffer that gets what the target holds.
func (a *access) writeTo(name string, result datatype.Buffer) {
	a.Fetch, a.Result = true, result
	if a.moves() && result.Size() < a.size {
		raise(errTruncate, "the target buffer has %d bytes, but the %s buffer holds %d", a.size, name, result.Size())
	}
	a.checkType(name, result.Type)
}

func (a *access) checkType(name string, own datatype.Type) {
	if a.moves() && own != a.targetType.wire && own != rawBytes && a.targetType.wire != rawBytes {
		raise(errType, "the %s buffer holds %v, but the target buffer holds %v", name, own, a.targetType.wire)
	}
}

// makeAtomic keeps each element of the target whole. Only MPI_REPLACE and MPI_NO_OP take a datatype that mixes several.
func (a *access) makeAtomic() {
	a.Atomic, a.Unit = true, 1
	if a.moves() && a.targetType.operand != nil {
		a.Unit = a.targetType.operand.size
	}
}

// combine makes a an accumulation of the origin buffer, with any operator but MPI_NO_OP.
func (a *access) combine(op *operator, origin Address, count int, h Handle) {
	if op.function != 0 {
		raise(errOp, "the operator is the program's own, which cannot run at the target; use a predefined one")
	}
	a.readFrom(bufferOf(origin, count, h))
	a.makeAtomic()
	if op.name == "REPLACE" || !a.moves() {
		return
	}
	a.Action, a.Op = rma.Combine, op.windowKernel(a.targetType)
	if own := datatypes.get(h); own.operand == nil || own.operand.size != a.Unit || own.operand.family != a.targetType.operand.family {
		raise(errType, "the origin's datatype, %s, is not made of the same elements as the target's, %s", own.describe(), a.targetType.describe())
	}
}

// locate sets where in the target's memory the bytes lie.
func (a *access) locate() {
	w := a.window
	if a.displacement < 0 {
		raise(errDisp, "target_disp is %d; it must not be negative", a.displacement)
	}
	product(a.count, a.targetType.extent()) // or the layout's own sums would overflow
	layout, lowest := a.targetType.typemap.Layout(a.count)
	unit, limit := w.core.Unit(a.Target), w.core.Size(a.Target)
	if w.flavor == dynamicFlavor {
		limit = math.MaxInt
	}
	start := a.displacement*unit + lowest
	if a.displacement > math.MaxInt/unit || start < 0 || layout.Extent() > limit-start {
		raise(errRMARange, "the target buffer spans %d bytes from byte %d (target_disp %d, disp_unit %d), but rank %d exposes %d",
			layout.Extent(), start, a.displacement, unit, a.Target, w.core.Size(a.Target))
	}
	if a.size < layout.Size() {
		layout = layout.Range(0, a.size)
	}
	a.Place = layout.Shift(start)
}

// startAccess starts a, and gives the program a request if the call has one.
func (c *Call) startAccess(a *access) {
	w, wantsRequest := a.window, c.started.at != 0
	var operation core.Request
	if a.moves() {
		a.locate()
		unlocked(func() {
			if wantsRequest {
				operation = w.core.StartRequest(&a.Transfer)
			} else {
				w.core.StartUnchecked(&a.Transfer)
			}
		})
	}
	if wantsRequest {
		w.serveIfDirect(a.Target)
		handOut(c.started, &w.comm, operation)
	}
}

// Put is MPI_Put.
func (c *Call) Put(origin Address, count int, h Handle, rank, displacement, targetCount int, targetType, win Handle) {
	a := c.newAccess(rma.Write, rank, displacement, targetCount, targetType, win)
	a.readFrom(bufferOf(origin, count, h))
	c.startAccess(a)
}

// Get is MPI_Get.
func (c *Call) Get(origin Address, count int, h Handle, rank, displacement, targetCount int, targetType, win Handle) {
	a := c.newAccess(rma.Read, rank, displacement, targetCount, targetType, win)
	a.writeTo("origin", bufferOf(origin, count, h))
	c.startAccess(a)
}

// Accumulate is MPI_Accumulate.
func (c *Call) Accumulate(origin Address, count int, h Handle, rank, displacement, targetCount int, targetType, opHandle, win Handle) {
	a := c.newAccess(rma.Write, rank, displacement, targetCount, targetType, win)
	op := ops.get(opHandle)
	if op.name == "NO_OP" {
		raise(errOp, "MPI_NO_OP is only for the calls that fetch")
	}
	a.combine(op, origin, count, h)
	c.startAccess(a)
}

// GetAccumulate is MPI_Get_accumulate.
func (c *Call) GetAccumulate(origin Address, count int, h Handle, result Address, resultCount int, resultType Handle,
	rank, displacement, targetCount int, targetType, opHandle, win Handle,
) {
	a := c.newAccess(rma.Write, rank, displacement, targetCount, targetType, win)
	if op := ops.get(opHandle); op.name == "NO_OP" {
		a.Action = rma.Read
		a.makeAtomic()
	} else {
		a.combine(op, origin, count, h)
	}
	a.writeTo("result", bufferOf(result, resultCount, resultType))
	c.startAccess(a)
}

// FetchAndOp is MPI_Fetch_and_op.
func (c *Call) FetchAndOp(origin, result Address, h Handle, rank, displacement int, op, win Handle) {
	c.GetAccumulate(origin, 1, h, result, 1, h, rank, displacement, 1, h, op, win)
}

// CompareAndSwap is MPI_Compare_and_swap.
func (c *Call) CompareAndSwap(origin, compare, result Address, h Handle, rank, displacement int, win Handle) {
	a := c.newAccess(rma.CompareAndSwap, rank, displacement, 1, h, win)
	t := a.targetType
	if len(t.recipe.types) > 0 || t.operand == nil || t.operand.family&(integers|logicals|bytes) == 0 {
		raise(errType, "%s cannot be compared and swapped; use a predefined integer, logical or byte", t.describe())
	}
	a.Operand.Bytes = slices.Concat(bufferOf(compare, 1, h).Bytes, bufferOf(origin, 1, h).Bytes)
	a.makeAtomic()
	a.writeTo("result", bufferOf(result, 1, h))
	c.startAccess(a)
}
