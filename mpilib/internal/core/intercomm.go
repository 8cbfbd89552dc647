package core

import (
	"cmp"
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// An Intercomm joins two groups that have no process in common, which may belong to different jobs.
type Intercomm struct {
	_             [0]func() // incomparable
	local, merged *Comm
	remoteStart   int // the other group's first rank in merged
}

// Local returns the communicator of this process's own group.
func (ic *Intercomm) Local() *Comm { return ic.local }

// Merged returns the communicator of both groups.
func (ic *Intercomm) Merged() *Comm { return ic.merged }

// RemoteGroup returns the processes of the other group, in its own order.
func (ic *Intercomm) RemoteGroup() Group { return ic.merged.Group().Difference(ic.local.Group()) }

// RemoteSize returns the number of processes in the other group.
func (ic *Intercomm) RemoteSize() int { return ic.merged.Size() - ic.local.Size() }

// Remote returns the rank in Merged of the other group's given rank.
func (ic *Intercomm) Remote(rank int) int { return ic.remoteStart + rank }

// BcastAcross copies the Src of each group's rank 0 to the Dst of every rank of the other group.
func (ic *Intercomm) BcastAcross(ctx context.Context, call *coll.Call, mistake error) error {
	started := false
	var err error
	if mistake != nil {
		err = ic.merged.SkipCollective(call.Kind.String(), mistake)
	} else {
		err = ic.merged.inSteps(ctx, &call.Signature, len(call.Dst), func(r *coll.Runner) {
			started = true
			ic.swapBetweenLeaders(r, call)
		})
	}
	if !started {
		ic.local.sequence.Skip(err)
		return err
	}
	if err == nil {
		dst := datatype.Buffer{Bytes: call.Dst, Type: call.Type}
		s := signature.Signature{Kind: signature.Bcast, Type: dst.Type, Bytes: int64(dst.Size())}
		err = ic.local.Collective(ctx, &coll.Call{Signature: s, Dst: dst.Bytes})
	}
	if err != nil {
		// The groups would otherwise wait for each other on different communicators.
		ic.merged.revoke(err)
		ic.local.revoke(err)
	}
	return err
}

func (ic *Intercomm) swapBetweenLeaders(r *coll.Runner, call *coll.Call) {
	if ic.local.Rank() == 0 {
		in := datatype.Buffer{Bytes: call.Dst, Type: call.Type}
		out := datatype.Buffer{Bytes: call.Src, Type: call.Type}
		r.Exchange(OnlyFor(ic.Remote(0), &in), OnlyFor(ic.Remote(0), &out))
	}
}

// NewIntercomm joins c to another group, whose leader is remoteLeader in bridge. Only
// c's leader needs bridge, remoteLeader and tag. If it gives up before it has
// heard all from the other leader, it revokes bridge, unless that is nil.
func (c *Comm) NewIntercomm(ctx context.Context, leader Leader, bridge *Comm, remoteLeader, tag int, name string) (*Intercomm, error) {
	heard := false
	ic, err := c.join(ctx, signature.Intercomm, name, leader, func(own groupInfo) (groupInfo, bool, error) {
		text, err := bridge.swapText(ctx, signature.Intercomm.String(), own.encode(), remoteLeader, tag)
		if err != nil {
			return groupInfo{}, false, err
		}
		other, err := decodeGroupInfo(text)
		heard = err != nil || own.Contacts != nil || inOneJob(own, other)
		return other, bridge.Rank() < bridge.p2p.Member(engine.User, remoteLeader), err
	})
	if err != nil && c.Rank() == leader.Rank && !heard && bridge != nil {
		// The other leader would wait, and take this one's next call for its answer.
		bridge.RevokeFor(signature.Intercomm.String(), err)
	}
	return ic, err
}

// swapText sends own to a rank, and returns that rank's text. If ctx ends, it gives up
// only if it can take own back, so that the other rank does not succeed alone.
func (c *Comm) swapText(ctx context.Context, op string, own []byte, rank, tag int) ([]byte, error) {
	meeting, end := forMeeting(ctx)
	defer end()
	sent := c.StartSend(op, bufferOf(own), rank, tag, Synchronous)
	text, err := recvAll[byte](ctx, c, op, rank, tag)
	if err != nil {
		sent.TryCancel()
	}
	defer context.AfterFunc(meeting, sent.Cancel)()
	if _, sendErr := sent.Wait(context.WithoutCancel(ctx), op); sendErr != nil {
		return nil, cmp.Or[error](err, sendErr)
	}
	if err != nil && ctx.Err() != nil {
		return recvAll[byte](meeting, c, op, rank, tag)
	}
	return text, err
}
