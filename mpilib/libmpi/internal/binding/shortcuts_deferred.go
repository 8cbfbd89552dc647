//go:build cgo

package binding

// #include "shortcuts.h"
import "C"

import (
	"runtime/debug"
	"sync/atomic"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// After one MPI_Irecv, the front only notes those that follow it. They are posted by the
// next call into Go, or as soon as anything polls. Until then no message could have matched them.

const notDeferring = C.GOMPI_NOT_DEFERRING

// spentHandles is how many of the front's entries need a new handle for their request.
var spentHandles = C.GOMPI_DEFERRED

func deferredCount() *atomic.Int32 { return (*atomic.Int32)(unsafe.Pointer(&shortcuts.deferred_count)) }

// allowDeferring lets the calling thread defer receives on comm, unless something could match them.
func (c *Call) allowDeferring(comm *Comm) {
	if threaded.Load() { // another thread may be polling all the time
		return
	}
	for ; spentHandles > 0; spentHandles-- {
		shortcuts.deferred[spentHandles-1].request = C.intptr_t(requests.add(nil))
	}
	shortcuts.deferring_thread = unsafe.Pointer(c.thread)
	shortcuts.deferring_comm = C.intptr_t(comm.handle)
	shortcuts.deferring_ranks = C.int(comm.core.RemoteSize())
	deferredCount().Store(0) // first, so that a poll from now on finds it
	if !comm.core.MayDefer() {
		deferredCount().Store(notDeferring)
	}
}

// postDeferred posts the receives that the front has noted, and has it note no more. The lock is held.
func postDeferred() {
	if deferredCount().Load() != notDeferring {
		postNoted(max(int(deferredCount().Swap(notDeferring)), 0))
	}
}

// posting keeps postNoted from making work for the collector.
var posting struct {
	receives [C.GOMPI_DEFERRED]core.DeferredRecv
	requests [C.GOMPI_DEFERRED]*request
}

// postNoted counts on the front's checks of the arguments.
func postNoted(count int) {
	if count == 0 {
		return
	}
	comm := comms.find(Handle(shortcuts.deferring_comm))
	spentHandles = count
	for i := range count {
		noted, d := &shortcuts.deferred[i], &posting.receives[i]
		r := spareRequest()
		r.comm, r.receives = comm, true
		r.origin.site = callSite(noted.site)
		r.origin.setPlainBuffer(&d.Buffer, Address(noted.buffer), int(noted.bytes), datatype.Type{Code: uint32(noted.code), Size: uint32(noted.width)})
		requests.put(Handle(noted.request), r) // before a fault can look for it
		posting.requests[i] = r
		d.Op = r.origin.site.name()
		d.From, d.Tag = int(noted.source), int(noted.tag)
		if d.From == abi.anySource {
			d.From = core.AnySource
		}
		if d.Tag == abi.anyTag {
			d.Tag = core.AnyTag
		}
	}
	comm.core.StartDeferred(posting.receives[:count])
	for i, r := range posting.requests[:count] {
		r.operation = posting.receives[i].Request
	}
}

// PostDeferred implements engine.Front.
func (program) PostDeferred() {
	if deferredCount().CompareAndSwap(0, notDeferring) || deferredCount().Load() == notDeferring {
		return
	}
	go func() {
		debug.SetPanicOnFault(true)
		stateLock.Lock()
		defer stateLock.Unlock()
		defer blameDeferred()
		postDeferred()
	}()
}

// blameDeferred ends the job if posting has panicked, as it does when a message is copied to a bad buffer.
func blameDeferred() {
	value := recover()
	if fault, ok := value.(interface{ Addr() uintptr }); ok {
		blameRequestAt(Address(fault.Addr()), true)
	}
	if value != nil {
		panic(value)
	}
}
