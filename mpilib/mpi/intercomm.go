package mpi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"hash/fnv"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// An Intercomm joins two groups that have no process in common, which may
// belong to different jobs. Everything is done through the ordinary
// communicator that holds both, so rank r of the other group is reached by
//
//	mpi.Send(ctx, ic.Merged(), buf, ic.Remote(r), tag)
type Intercomm struct {
	_             [0]func()
	local, merged *Comm
	remoteStart   int // the other group's first rank in merged
}

// Local returns a communicator of this process's own group, which closes with ic.
func (ic *Intercomm) Local() *Comm { return ic.local }

// Merged returns the communicator of both groups, which closes with ic. The
// group that spawned, that accepted, or whose leader has the lower rank in the
// bridge comes first.
func (ic *Intercomm) Merged() *Comm { return ic.merged }

// RemoteSize returns the number of processes in the other group.
func (ic *Intercomm) RemoteSize() int { return ic.merged.Size() - ic.local.Size() }

// Remote returns the rank in [Intercomm.Merged] of the other group's given
// rank. If there is none it returns -1, which every call refuses.
func (ic *Intercomm) Remote(rank int) int {
	if rank < 0 || rank >= ic.RemoteSize() {
		return -1
	}
	return ic.remoteStart + rank
}

// Close closes both communicators. It waits for no other rank.
func (ic *Intercomm) Close(ctx context.Context) error {
	return errors.Join(ic.local.Close(ctx), ic.merged.Close(ctx))
}

// BcastAcross copies the src of each group's rank 0 to the dst of every rank of
// the other group. The other ranks' src is ignored, and either direction may be
// empty. It is a collective of both groups. After a [Reduce] or a [Gather] to
// rank 0 of [Intercomm.Local], it makes MPI's Allreduce or Allgather between groups.
func BcastAcross[T any](ctx context.Context, ic *Intercomm, dst, src []T) error {
	c, leads := ic.merged, ic.local.Rank() == 0
	k := describe(new(collective), c, coll.BcastAcross, dst, src)
	if leads && overlap(k.Dst, k.Src) {
		k.invalid("dst and src overlap")
	}
	err := k.composite(ctx, len(k.Dst), func(lane *coll.Lane) {
		if leads {
			in, out := Slice(dst), Slice(src)
			lane.Exchange(onlyFor(ic.Remote(0), &in), onlyFor(ic.Remote(0), &out))
		}
	})
	if err == nil {
		err = Bcast(ctx, ic.local, dst, 0)
	}
	if err != nil && k.err == nil && ctx.Err() == nil {
		// The groups would otherwise wait for each other on different communicators.
		c.e.Lock()
		c.c.Revoke(err)
		ic.local.c.Revoke(err)
		c.e.Unlock()
	}
	return err
}

// NewIntercomm joins the ranks of local to those of another communicator, and
// is a collective of both. The two leaders, which are their ranks 0, find each
// other through bridge: each names the other's rank in it, and they exchange one
// message with the given tag. The other ranks' last three arguments are ignored.
func NewIntercomm(ctx context.Context, local, bridge *Comm, remoteLeader, tag int, opts ...CommOption) (*Intercomm, error) {
	return local.join(ctx, coll.Intercomm, opts, func(own side) (side, bool, error) {
		if bridge == nil {
			return side{}, false, invalid("bridge is nil on the leader")
		}
		if remoteLeader < 0 || remoteLeader >= bridge.Size() || remoteLeader == bridge.Rank() {
			return side{}, false, invalid("remoteLeader is %d, which is not another of bridge's %d ranks",
				remoteLeader, bridge.Size())
		}
		sent := Isend(bridge, own.encode(), remoteLeader, tag)
		text, _, err := AppendRecv[byte](ctx, bridge, nil, remoteLeader, tag)
		if err != nil {
			sent.Cancel()
		}
		if _, sendErr := sent.Wait(ctx); err != nil || sendErr != nil {
			return side{}, false, cmp.Or(err, sendErr)
		}
		other, err := decodeSide(text)
		return other, bridge.Rank() < remoteLeader, err
	})
}

// maxSideRanks bounds the group that a description from elsewhere may claim.
const maxSideRanks = 1 << 24

// A side describes one group of an Intercomm to the other.
type side struct {
	Unique uint64     `json:"unique,string"` // never used again
	Runs   []rankSpan `json:"runs"`
	// Contacts is for a group that the launcher may know nothing of. It holds secrets.
	Contacts []contact `json:"contacts,omitempty"`
}

// A rankSpan is a run of consecutive ranks of one job.
type rankSpan struct {
	Job   string `json:"job"`
	First int    `json:"first"`
	Count int    `json:"count"`
}

func (s side) encode() []byte {
	text, _ := json.Marshal(s) // numbers and strings cannot fail
	return text
}

func decodeSide(text []byte) (side, error) {
	var s side
	err := json.Unmarshal(text, &s)
	total := 0
	for _, run := range s.Runs {
		if total += run.Count; run.First < 0 || run.First > maxSideRanks || run.Count < 1 || run.Count > maxSideRanks || total > maxSideRanks {
			total = 0
			break
		}
	}
	if err != nil || total == 0 {
		return side{}, invalid("the other group's description is malformed")
	}
	return s, nil
}

// asSide describes c's members.
func (c *Comm) asSide(unique uint64) side {
	c.e.Lock()
	defer c.e.Unlock()
	s := side{Unique: unique}
	for rank := range c.Size() {
		id := c.e.Identity(c.c.Peer(rank))
		if n := len(s.Runs) - 1; n >= 0 && s.Runs[n].Job == id.Job && s.Runs[n].First+s.Runs[n].Count == id.Rank {
			s.Runs[n].Count++
		} else {
			s.Runs = append(s.Runs, rankSpan{id.Job, id.Rank, 1})
		}
	}
	return s
}

// A meeting is what a leader tells its group after looking for the other one.
type meeting struct {
	Other   side
	First   bool   // the leader's own group comes first
	Failure string // why there is no other group
	Kind    int    // of the failure, as an index into meetingFailures, or -1
}

var meetingFailures = []error{ErrInvalid, errors.ErrUnsupported, ErrRankFailed, ErrRevoked}

// join has c's leader meet another group, and makes the Intercomm on every rank.
func (c *Comm) join(ctx context.Context, kind coll.Kind, opts []CommOption,
	meet func(own side) (other side, first bool, err error),
) (*Intercomm, error) {
	id, err := c.note(ctx, kind)
	if err != nil {
		return nil, err
	}
	// Communicator ids repeat between jobs, but the leader's identity does not.
	own := c.asSide(0)
	own.Unique = coll.Mix(coll.Mix(id, hashText(own.Runs[0].Job)), uint64(own.Runs[0].First))

	if kind == coll.Accept || kind == coll.Connect {
		if own.Contacts, err = c.gatherContacts(ctx); err != nil && ctx.Err() == nil {
			return nil, err
		}
	}

	var m meeting
	var text []byte
	var failure error
	if c.Rank() == 0 {
		if m.Other, m.First, failure = meet(own); failure != nil {
			m = meeting{Failure: failure.Error(), Kind: slices.IndexFunc(meetingFailures, func(kind error) bool {
				return errors.Is(failure, kind)
			})}
		}
		text, _ = json.Marshal(m) // numbers and strings cannot fail
	}
	if err := ctx.Err(); err != nil {
		c.Revoke()
		return nil, c.collectiveError(kind.String(), engine.Errorf(ErrRevoked, "%w, which revokes the communicator", err))
	}
	if text, err = AppendAllgather(ctx, c, nil, text); err != nil {
		return nil, err
	}
	switch err := json.Unmarshal(text, &m); {
	case err != nil || failure != nil:
		return nil, c.collectiveError(kind.String(), cmp.Or(failure, err))
	case m.Failure != "" && m.Kind >= 0:
		return nil, c.collectiveError(kind.String(), engine.Errorf(meetingFailures[m.Kind], "on the leader: %s", m.Failure))
	case m.Failure != "":
		return nil, c.collectiveError(kind.String(), errors.New("on the leader: "+m.Failure))
	}
	ic, err := c.link(own, m.Other, m.First, opts)
	return ic, c.collectiveError(kind.String(), err)
}

// link makes the Intercomm between c, which own describes, and other.
func (c *Comm) link(own, other side, first bool, opts []CommOption) (*Intercomm, error) {
	c.s.colls.contacts.add(other.Contacts, c.s.env.Job)
	var remote Group
	c.e.Lock()
	for _, run := range other.Runs {
		for rank := run.First; rank < run.First+run.Count; rank++ {
			remote.peers = append(remote.peers, int32(c.e.PeerOf(transport.Identity{Job: run.Job, Rank: rank})))
		}
	}
	c.e.Unlock()
	local := c.Group()
	if shared := local.Intersection(remote).Size(); shared > 0 {
		return nil, invalid("the two groups have %d processes in common, and must have none", shared)
	}
	ic := &Intercomm{local: c.derive(coll.Mix(own.Unique, ^other.Unique), c.Rank(), local.peers, nil)}
	if first {
		ic.remoteStart = c.Size()
		ic.merged = c.derive(coll.Mix(own.Unique, other.Unique), c.Rank(), slices.Concat(local.peers, remote.peers), opts)
	} else {
		ic.merged = c.derive(coll.Mix(other.Unique, own.Unique), remote.Size()+c.Rank(), slices.Concat(remote.peers, local.peers), opts)
	}
	return ic, nil
}

func hashText(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text)) // a hash cannot fail
	return h.Sum64()
}
