//go:build cgo

package binding

// #include "shortcuts.h"
import "C"

import (
	"sync/atomic"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// shortcuts is what the front needs to answer some calls by itself. The lock guards Go's writes to it.
var shortcuts *C.struct_gompi_shortcuts

// A lease has the same size in both languages.
var _ [unsafe.Sizeof(core.Lease{})]byte = [C.sizeof_struct_lease]byte{}

func openShortcuts(s *C.struct_gompi_shortcuts) {
	shortcuts = s
	s.first_comm = C.intptr_t(comms.base)
	s.already_sent = C.intptr_t(alreadySent)
	for h, t := range datatypes.predefined {
		if t.size > 0 && t.isPlain(1) {
			*C.gompi_plain_type(s, C.intptr_t(h)) = C.struct_gompi_plain_type{
				handle: C.intptr_t(h), size: C.uint32_t(t.size), code: C.uint32_t(t.wire.Code), width: C.uint32_t(t.wire.Size),
			}
		}
	}
}

// forgetComms ends every shortcut, because a communicator's handle is no longer valid.
func forgetComms() {
	postDeferred()
	session.RecallLeases()
	for i := range shortcuts.comms {
		atomic.StoreInt32((*int32)(&shortcuts.comms[i].size), 0)
	}
}

// shareRankAndSize lets the front answer for comm, if it has room.
func (comm *Comm) shareRankAndSize() {
	place := 0
	if comm != world {
		place = int(comm.handle-comms.base) + 1
	}
	if comm == self || place >= len(shortcuts.comms) {
		return
	}
	shortcuts.comms[place].rank = C.int(comm.core.LocalRank())
	atomic.StoreInt32((*int32)(&shortcuts.comms[place].size), int32(comm.core.LocalSize()))
}

// Leases implements engine.Front.
func (program) Leases() []core.Lease {
	return unsafe.Slice((*core.Lease)(unsafe.Pointer(&shortcuts.leases)), len(shortcuts.leases))
}

// trySend sends a short message at once, or returns false. It lets the front send the next one like it.
func (t *transfer) trySend(datatype Handle) bool {
	var lease *core.Lease
	if datatypes.isPredefined(datatype) && t.buffer.Size() <= C.GOMPI_LONGEST_LEASED {
		lease = &program{}.Leases()[uint(int(t.comm.handle)^t.peer)%C.GOMPI_LEASES]
	}
	return t.comm.core.TrySend(&t.buffer, t.peer, t.tag, lease, core.LeaseKey{Comm: int64(t.comm.handle), Rank: int64(t.peer)})
}

// gompi_wake_peer follows a message that the front has written to a sleeping rank.
//
//export gompi_wake_peer
func gompi_wake_peer(peer C.uintptr_t) { session.WakeLeased(int(peer)) }
