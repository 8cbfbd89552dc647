package pmixsrv

import (
	"syscall"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The last node is three hops from node 2, and no fence has linked any of them.
func TestServersFindEachOtherWithoutTheHead(t *testing.T) {
	const last = wire.Radix + 1
	st := startBareHead(t, last+1, 1)
	st.killDelay = func() time.Duration { return time.Hour }
	for node := range last + 1 {
		st.startServer(node)
	}
	ranks := st.initAll()
	ranks[last].put("address", "far")
	for range 2 { // the first round ends all introductions, and the second sees them arrive
		for rank := range ranks {
			st.headHears(rank, "that it is active", func(m *wire.Message) bool { return m.GetActive() != nil })
		}
	}
	for _, s := range st.servers {
		s.Signalled(syscall.SIGTERM)
	}
	st.head.Cancel()
	for _, tap := range st.taps {
		st.check(tap.hangUp())
	}
	ranks[2].wantValue(last, "address", "far")

	st.servers[1].Close() // the last node's parent
	if _, err := ranks[3].get(last, "address"); err == nil || st.ctx.Err() != nil {
		t.Errorf("with no way to the node, want a prompt error, got %v", err)
	}
}

func TestTheHeadMayDieBeforeSigtermHasCome(t *testing.T) {
	st := startBareHead(t, 1, 2)
	st.killDelay = func() time.Duration { return time.Hour }
	st.startServer(0)
	ranks := st.initAll()
	st.head.Cancel()
	st.check(st.taps[0].hangUp())
	core := st.servers[0].core
	for failed := false; !failed && st.ctx.Err() == nil; time.Sleep(time.Millisecond) {
		core.Do(func() { failed = core.Failed() })
	}
	early := ranks[0].fence()
	st.servers[0].Signalled(syscall.SIGTERM)
	st.check(receive(st, "the fence that was entered after SIGTERM", ranks[1].fence()))
	st.check(receive(st, "the fence that was entered before it", early))
}
