package core

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// The members of a group that make a communicator among themselves need an id for it. Counting
// such calls would take memory for each group ever used. So the members form a tree, whose root
// draws an id for the first that asks, and each keeps it only until it and its children have had it.
// Engines do this, so no member waits for another's call.

// idFanOut is how many children a member has. In a group that spans jobs, all are the root's.
const idFanOut = 16

// subsetIDs is a session's part in that. It is guarded by the engine's lock.
type subsetIDs struct {
	s      *Session
	drawn  uint64
	closed bool
	sets   map[uint64][]*idSlot // by a hash of the group, oldest first
	peak   int

	missed   map[uint64]func(id uint64) // the sets whose ids no longer reach this member
	missedBy map[uint64][]int           // the peers that have said so
}

// An idSlot is the id of one call.
type idSlot struct {
	known  bool
	id     uint64 // 0 if a member on the way to the root has failed
	err    error  // why, if that member is the parent
	parent int    // the peer that was asked
	takers int    // this member and its children
	asked  []int  // the peers among those that have asked
	own    *idClaim
}

// An idClaim is this process's own call.
type idClaim struct {
	members Group
	done    *engine.Request // nil once the call has returned
	late    func(id uint64)
}

// An idHop is a member on the way to the root.
type idHop struct{ Peer, Takers int32 }

const idHopSize = 8

var errNoSubsetID = mpierr.Errorf(mpierr.ErrRankFailed, "a member of the group has failed")

func (s *Session) serveSubsetIDs() {
	t := &s.subsetIDs
	t.s, t.sets = s, map[uint64][]*idSlot{}
	t.missed, t.missedBy = map[uint64]func(uint64){}, map[uint64][]int{}
	s.e.Lock()
	defer s.e.Unlock()
	s.e.HandleActive(engine.TopicIDQuery, t.onQuery)
	s.e.HandleActive(engine.TopicIDAnswer, t.onAnswer)
	s.e.HandleActive(engine.TopicIDMissed, t.onMissed)
	s.e.HandleActive(engine.TopicIDOffer, t.onOffer)
	s.e.OnFailure(t.onPeerEnded)
	s.e.OnGoodbye(t.onPeerEnded)
}

// take returns the id of the next call that g's members make with set. The call op shows as waiting on c.
// If the call fails, an id that comes afterwards goes to late, on another goroutine.
func (t *subsetIDs) take(ctx context.Context, op string, c *Comm, g Group, set uint64, late func(id uint64)) (uint64, error) {
	path := t.pathToRoot(g)
	c.e.Lock()
	defer c.e.Unlock()
	done := c.p2p.NewRequest(op, nil)
	defer done.Release()
	slot := t.slotFor(set, t.s.env.Rank, path)
	slot.own = &idClaim{members: g, done: done, late: late}
	t.enter(set, slot, t.s.env.Rank)
	if err := t.s.collectives.Wait(ctx, op, done); err != nil {
		done.Complete(err)
	}
	slot.own.done = nil
	return slot.id, done.Err
}

// pathToRoot starts with this member.
func (t *subsetIDs) pathToRoot(g Group) []idHop {
	fanOut := idFanOut
	if len(g.peers.From(t.s.env.Size)) > 0 {
		fanOut = g.Size() // a path could not name the processes of other jobs
	}
	var path []idHop
	for rank := g.Rank(); ; rank = (rank - 1) / fanOut {
		children := min(max(g.Size()-1-rank*fanOut, 0), fanOut)
		path = append(path, idHop{g.peer(rank), int32(1 + children)})
		if rank == 0 {
			return path
		}
	}
}

func (t *subsetIDs) isForeign(peer int) bool { return peer >= t.s.env.Size }

// slotFor returns the oldest id that peer has yet to ask for. If there is none, it draws one or asks for one.
func (t *subsetIDs) slotFor(set uint64, peer int, path []idHop) *idSlot {
	for _, slot := range t.sets[set] {
		if !slices.Contains(slot.asked, peer) {
			return slot
		}
	}
	slot := &idSlot{takers: int(path[0].Takers)}
	t.sets[set] = append(t.sets[set], slot)
	if len(path) == 1 {
		t.drawn++
		slot.known = true
		slot.id = signature.Mix(signature.Mix(hashText(t.s.env.Job), uint64(t.s.env.Rank)), t.drawn)
		return slot
	}
	slot.parent = int(path[1].Peer)
	slot.err = t.silence(slot.parent)
	slot.known = slot.err != nil
	if !slot.known {
		query, _ := binary.Append(idBytes(set), binary.LittleEndian, path[1:]) // of a fixed size
		t.s.e.SendActive(slot.parent, engine.TopicIDQuery, query)
	}
	return slot
}

// silence returns why a peer will not answer, or nil. One of this job outlasts its goodbye.
func (t *subsetIDs) silence(peer int) error {
	if t.isForeign(peer) || t.s.e.Gone(peer) {
		return t.s.e.PeerErr(peer)
	}
	return nil
}

// enter notes that peer has asked for slot, and answers it if the id is known.
func (t *subsetIDs) enter(set uint64, slot *idSlot, peer int) {
	slot.asked = append(slot.asked, peer)
	if slot.known {
		t.answer(set, slot, peer)
		t.dropTaken(set)
	}
}

func (t *subsetIDs) answer(set uint64, slot *idSlot, peer int) {
	switch {
	case peer != t.s.env.Rank:
		t.s.e.SendActive(peer, engine.TopicIDAnswer, idBytes(set, slot.id))
	case slot.id == 0:
		t.miss(set, slot.own)
		if slot.own.done != nil {
			slot.own.done.Complete(cmp.Or(slot.err, errNoSubsetID))
		}
	case slot.own.done != nil:
		slot.own.done.Complete(nil)
	default:
		go slot.own.late(slot.id)
	}
}

func (t *subsetIDs) dropTaken(set uint64) {
	t.sets[set] = slices.DeleteFunc(t.sets[set], func(slot *idSlot) bool { return slot.known && len(slot.asked) >= slot.takers })
	if len(t.sets[set]) == 0 {
		t.sets = engine.Delete(t.sets, set, &t.peak)
	}
}

func (t *subsetIDs) onQuery(peer int, payload []byte) {
	if len(payload) < 8+idHopSize || t.closed && t.isForeign(peer) {
		return
	}
	set, path := binary.LittleEndian.Uint64(payload), make([]idHop, (len(payload)-8)/idHopSize)
	_, _ = binary.Decode(payload[8:], binary.LittleEndian, path) // which fits
	if slices.ContainsFunc(path[1:], func(hop idHop) bool { return hop.Peer < 0 || t.isForeign(int(hop.Peer)) }) {
		return
	}
	t.enter(set, t.slotFor(set, peer, path), peer)
}

func (t *subsetIDs) onAnswer(_ int, payload []byte) {
	if len(payload) != 16 {
		return
	}
	set, id := binary.LittleEndian.Uint64(payload), binary.LittleEndian.Uint64(payload[8:])
	i := slices.IndexFunc(t.sets[set], func(slot *idSlot) bool { return !slot.known })
	if i < 0 { // the root has closed
		t.sets[set] = append(t.sets[set], &idSlot{known: true, id: id, takers: 1})
		return
	}
	t.settle(set, t.sets[set][i], id)
}

func (t *subsetIDs) settle(set uint64, slot *idSlot, id uint64) {
	slot.known, slot.id = true, id
	for _, peer := range slot.asked {
		t.answer(set, slot, peer)
	}
	t.dropTaken(set)
}

func (t *subsetIDs) onPeerEnded(peer int) {
	for set, slots := range t.sets {
		for _, slot := range slices.Clone(slots) {
			if !slot.known && slot.parent == peer && t.silence(peer) != nil {
				slot.err = t.silence(peer)
				t.settle(set, slot, 0)
			}
		}
	}
}

// close gives their ids to the members in other jobs that have yet to ask, since this process may end first.
func (t *subsetIDs) close() {
	t.closed = true
	for set, slots := range t.sets {
		for _, slot := range slots {
			if slot.own == nil || int(slot.own.members.peer(0)) != t.s.env.Rank {
				continue
			}
			for _, peer := range slot.own.members.peers.From(t.s.env.Size) {
				if !slices.Contains(slot.asked, int(peer)) {
					t.answer(set, slot, int(peer))
				}
			}
		}
	}
}

func idBytes(ids ...uint64) (payload []byte) {
	for _, id := range ids {
		payload = binary.LittleEndian.AppendUint64(payload, id)
	}
	return payload
}
