//go:build cgo

package binding

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

const (
	errAssert    errorClass = "MPI_ERR_ASSERT"
	errDisp      errorClass = "MPI_ERR_DISP"
	errLockType  errorClass = "MPI_ERR_LOCKTYPE"
	errRMAAttach errorClass = "MPI_ERR_RMA_ATTACH"
	errRMAFlavor errorClass = "MPI_ERR_RMA_FLAVOR"
	errRMARange  errorClass = "MPI_ERR_RMA_RANGE"
	errRMAShared errorClass = "MPI_ERR_RMA_SHARED"
	errRMASync   errorClass = "MPI_ERR_RMA_SYNC"
	errSize      errorClass = "MPI_ERR_SIZE"
	errWin       errorClass = "MPI_ERR_WIN"

	forWindows objectKind = "windows"
)

// A flavor is the name of the constant that says how a window was made.
type flavor string

const (
	createdFlavor   flavor = "MPI_WIN_FLAVOR_CREATE"
	allocatedFlavor flavor = "MPI_WIN_FLAVOR_ALLOCATE"
	sharedFlavor    flavor = "MPI_WIN_FLAVOR_SHARED"
	dynamicFlavor   flavor = "MPI_WIN_FLAVOR_DYNAMIC"
)

// A window is memory that the ranks of a communicator expose to each other.
type window struct {
	epochs
	core       *core.Window
	comm       Comm // its own, which has the window's handle, name, attributes and error handler
	flavor     flavor
	base       Address
	allocation Address // to release with the window, if any
	predefined map[int]attribute
	hints      info
}

var (
	windows handleTable[window]
	// openWindows are in the order in which they were made, which is the same on all their ranks.
	openWindows []*window
)

// window returns the window that the call is on, and makes the call's errors its own.
func (c *Call) window(h Handle) *window {
	w := windows.get(h)
	c.comm, c.target = &w.comm, &w.comm.errorTarget
	return w
}

// await runs a call of core on w that may wait, and ends the call if that fails.
func (c *Call) await(w *window, wait func() error) {
	var err error
	unlocked(func() { err = wait() })
	// A rank that is asked for memory which it has not attached can only revoke the window.
	if w.flavor == dynamicFlavor && errors.Is(err, mpierr.ErrRevoked) && classOf(err) == errOther {
		c.failAs(errRMARange, err)
	}
	c.check(err)
}

// failAs ends the call with a class that is particular to it, if core has failed.
func (c *Call) failAs(class errorClass, err error) {
	if err != nil {
		panic(&failure{class.code(), err})
	}
}

func checkWindowSize(size int) {
	if size < 0 {
		raise(errSize, "size is %d; it must not be negative", size)
	}
}

func checkExposed(base Address, size int) {
	checkWindowSize(size)
	if base.isNull() && size > 0 {
		raise(errArg, "base is a null pointer, but size is %d", size)
	}
}

// windowType checks the arguments that every kind of window has.
func windowType(unit int, hints Handle, comm *Comm) core.WindowType {
	comm.checkIntra()
	if unit <= 0 {
		raise(errDisp, "disp_unit is %d; it must be positive", unit)
	}
	checkHints(hints)
	return core.WindowType{Unit: unit, Operators: windowOperators().all}
}

// makeWindow runs a collective of core's that makes a window.
func (c *Call) makeWindow(create func() (*core.Window, error)) (made *core.Window, err error) {
	c.beginCollective()
	unlocked(func() { made, err = create() })
	return made, err
}

// handOut gives the program a window that has its core, flavor and memory.
func (w *window) handOut(hints Handle, parent *Comm, handle Ref) {
	w.comm.session = parent.session
	w.comm.core = w.core.Comm()
	w.comm.errhandler = errorsAreFatal
	w.comm.handle = windows.add(w)
	w.locks = map[int]bool{}
	w.setName("")
	w.predefineAttributes()
	w.hints.entries = slices.Clone(defaultWindowHints)
	w.takeHints(hints)
	openWindows = append(openWindows, w)
	handle.setHandle(w.comm.handle)
}

// WinCreate is MPI_Win_create.
func (c *Call) WinCreate(base Address, size, unit int, hints Handle, comm *Comm, handle Ref) {
	checkExposed(base, size)
	t := windowType(unit, hints, comm)
	made, err := c.makeWindow(func() (*core.Window, error) { return comm.core.NewWindow(forever, c.name, base.bytes(size), t, nil) })
	c.check(err)
	w := &window{core: made, flavor: createdFlavor, base: base}
	w.handOut(hints, comm, handle)
}

// WinCreateDynamic is MPI_Win_create_dynamic.
func (c *Call) WinCreateDynamic(hints Handle, comm *Comm, handle Ref) {
	t := windowType(1, hints, comm)
	made, err := c.makeWindow(func() (*core.Window, error) { return comm.core.NewDynamicWindow(forever, c.name, t) })
	c.check(err)
	w := &window{core: made, flavor: dynamicFlavor}
	w.handOut(hints, comm, handle)
}

func checkAllocatable(size int) {
	checkWindowSize(size)
	if size > nodeMemory() {
		raise(errNoMem, "a window of %d bytes is more than this node's memory", size)
	}
}

// WinAllocate is MPI_Win_allocate. Within a node it shares the memory if it can, so that a put or a get is a plain copy.
func (c *Call) WinAllocate(size, unit int, hints Handle, comm *Comm, base, handle Ref) {
	checkAllocatable(size)
	t := windowType(unit, hints, comm)
	t.Padding = os.Getpagesize()
	memory := allocate(size)
	if memory == 0 {
		raise(errNoMem, "%d bytes cannot be allocated", size)
	}
	made, err := c.makeWindow(func() (*core.Window, error) {
		return comm.core.NewWindowSharedIfPossible(forever, c.name, memory.bytes(size), t)
	})
	if err != nil || made.IsShared() {
		release(memory)
		memory = 0
	}
	c.check(err)
	w := &window{core: made, flavor: allocatedFlavor, base: cmp.Or(memory, addressOf(made.Local())), allocation: memory}
	base.set(int(w.base))
	w.handOut(hints, comm, handle)
}

// WinAllocateShared is MPI_Win_allocate_shared. The parts always lie one after another.
func (c *Call) WinAllocateShared(size, unit int, hints Handle, comm *Comm, base, handle Ref) {
	checkAllocatable(size)
	t := windowType(unit, hints, comm)
	if !comm.core.IsOnOneNode() {
		raise(errRMAShared, "the communicator has ranks on several nodes; use one from MPI_Comm_split_type with MPI_COMM_TYPE_SHARED")
	}
	made, err := c.makeWindow(func() (*core.Window, error) { return comm.core.NewSharedWindow(forever, c.name, size, t, nil) })
	if classOf(err) == errOther {
		c.failAs(errRMAShared, err)
	}
	c.check(err)
	w := &window{core: made, flavor: sharedFlavor, base: addressOf(made.Local())}
	base.set(int(w.base))
	w.handOut(hints, comm, handle)
}

// WinSharedQuery is MPI_Win_shared_query. Unless the window was made to be shared, another rank's part has no bytes.
func (c *Call) WinSharedQuery(h Handle, rank int, size, unit, base Ref) {
	w := c.window(h)
	if w.flavor == dynamicFlavor {
		raise(errRMAFlavor, "the window was made by MPI_Win_create_dynamic, and shares no memory")
	}
	if !w.isTarget("rank", rank) {
		rank = w.firstWithMemory()
	}
	var part []byte
	if w.flavor == sharedFlavor {
		part, _ = w.core.Shared(rank)
	} else if rank == w.comm.core.Rank() {
		part = w.core.Local()
	}
	if apart, _ := w.hints.value("alloc_shared_noncontig"); apart == "true" && len(part) == 0 {
		part = nil // programs expect this of MPICH
	}
	size.set(len(part))
	unit.setCount(w.core.Unit(rank))
	base.set(int(addressOf(part)))
}

func (w *window) firstWithMemory() int {
	for rank := range w.comm.core.Size() {
		if w.core.Size(rank) > 0 {
			return rank
		}
	}
	return 0
}

// isTarget checks a rank, and reports whether it is other than MPI_PROC_NULL.
func (w *window) isTarget(name string, rank int) bool {
	if rank != abi.procNull && (rank < 0 || rank >= w.comm.core.Size()) {
		raise(errRank, "%s is %d, but the window has ranks 0 to %d", name, rank, w.comm.core.Size()-1)
	}
	return rank != abi.procNull
}

func (c *Call) dynamicWindow(h Handle) *window {
	w := c.window(h)
	if w.flavor != dynamicFlavor {
		raise(errRMAFlavor, "the window was not made by MPI_Win_create_dynamic")
	}
	return w
}

// WinAttach is MPI_Win_attach.
func (c *Call) WinAttach(h Handle, base Address, size int) {
	w := c.dynamicWindow(h)
	checkExposed(base, size)
	c.failAs(errRMAAttach, w.core.Expose(uintptr(base), size))
}

// WinDetach is MPI_Win_detach.
func (c *Call) WinDetach(h Handle, base Address) {
	c.failAs(errRMAAttach, c.dynamicWindow(h).core.Withdraw(uintptr(base)))
}

// WinFree is MPI_Win_free.
func (c *Call) WinFree(handle Ref) {
	w := c.window(handle.handle())
	w.checkNoEpoch()
	w.comm.attributes.deleteAll(w.comm.handle)
	defer func() { // core closes the window even if it fails
		windows.free(handle)
		openWindows = slices.DeleteFunc(openWindows, func(other *window) bool { return other == w })
		release(w.allocation)
		for _, a := range w.predefined {
			release(a.cell)
		}
	}()
	c.await(w, func() error { return w.core.Close(forever, c.name) })
}

// awaitWindowUsers keeps a rank that finalizes serving the windows that were never freed, until
// their other ranks finalize too. Their memory stays. A window that has failed has nobody left to serve.
func (c *Call) awaitWindowUsers() {
	for _, w := range slices.Clone(openWindows) {
		unlocked(func() { _ = w.core.Fence(forever, c.name) })
	}
}
