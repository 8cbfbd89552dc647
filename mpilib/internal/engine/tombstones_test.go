package engine

import (
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

func TestFramesForAClosedCommunicatorAreDroppedAndRepaid(t *testing.T) {
	p, buf := newPair(), make([]byte, 8000)
	sender, receiver := p.comms[0].e, p.comms[1].e
	for id := uint64(2); id < 2+3*forgottenIDs; id++ {
		a, b := sender.NewComm(id, 0, FirstPeers(sender.config.Size)), receiver.NewComm(id, 1, FirstPeers(receiver.config.Size))
		b.Free()
		a.PostSend(User, &datatype.Buffer{Bytes: buf}, 1, 0, 0, 0)
		p.drain()
		receiver.Forget(id)
		a.Revoke(errCommClosed) // still under way when the receiver forgets
		p.drain()
		a.Free()
	}
	if comms, closed := len(receiver.comms), len(receiver.tombstones.closed); comms != 1 || closed != 0 {
		t.Errorf("the receiver has %d communicators and %d tombstones, but only the world is open", comms, closed)
	}
	s := p.comms[0].PostSend(User, &datatype.Buffer{Bytes: buf}, 1, 0, 0, 0)
	p.drain()
	if !s.Done() {
		t.Error("a short send on the world waits for its receive, so credit has been lost")
	}
}
