package coll

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Listed transfers: a rank starts all its receives and sends at once, straight from and into
// their layouts. Those between two ranks pair up in order.
//
// Applies: to a call that has [Call.Transfers], such as a neighbour collective.
// Cost: kα + nβ, for k transfers.

// Transfers are all that one rank receives and sends in a collective.
type Transfers struct {
	receives, sends []listedTransfer
	bytes           int // sent
}

type listedTransfer struct {
	data datatype.Buffer
	peer int
}

// Receive adds a receive, which must fill b. It ignores [engine.NoRank].
func (t *Transfers) Receive(b datatype.Buffer, from int) {
	if from != engine.NoRank {
		t.receives = append(t.receives, listedTransfer{b, from})
	}
}

// Send adds a send. It ignores [engine.NoRank].
func (t *Transfers) Send(b datatype.Buffer, to int) {
	if to != engine.NoRank {
		t.sends = append(t.sends, listedTransfer{b, to})
		t.bytes += b.Size()
	}
}

func (r *Runner) transferAll(t *Transfers) {
	for i := range t.receives {
		r.recvData(&t.receives[i].data, t.receives[i].peer)
	}
	for i := range t.sends {
		r.sendData(&t.sends[i].data, t.sends[i].peer)
	}
	r.wait()
}
