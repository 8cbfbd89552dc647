package core

import (
	"encoding/binary"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A death can cut a member off from an id that others have, and they would wait for it on the new
// communicator. So it tells them, and each offers it the ids of the group that it has or later gets.
// No later call of that group can succeed on the member, so it keeps one record for them all.

// miss tells the other members that this one gets no more ids of set.
func (t *subsetIDs) miss(set uint64, claim *idClaim) {
	if t.missed[set] != nil {
		return
	}
	t.missed[set] = claim.late
	for peer := range claim.members.peers.All() {
		if int(peer) != t.s.env.Rank {
			t.s.e.SendActive(int(peer), engine.TopicIDMissed, idBytes(set))
		}
	}
}

// noteMade records that c has an id of set, and offers that to the members which have missed it.
// It takes the engine's lock.
func (t *subsetIDs) noteMade(set uint64, c *Comm) {
	t.s.e.Lock()
	defer t.s.e.Unlock()
	c.p2p.SetOrigin(set)
	for _, peer := range t.missedBy[set] {
		t.s.e.SendActive(peer, engine.TopicIDOffer, idBytes(set, c.p2p.ID()))
	}
}

func (t *subsetIDs) onMissed(peer int, payload []byte) {
	if len(payload) != 8 {
		return
	}
	set := binary.LittleEndian.Uint64(payload)
	t.missedBy[set] = append(t.missedBy[set], peer)
	for _, id := range t.s.e.CommsFrom(set) {
		t.s.e.SendActive(peer, engine.TopicIDOffer, idBytes(set, id))
	}
}

func (t *subsetIDs) onOffer(_ int, payload []byte) {
	if len(payload) != 16 {
		return
	}
	late := t.missed[binary.LittleEndian.Uint64(payload)]
	if late != nil {
		go late(binary.LittleEndian.Uint64(payload[8:]))
	}
}
