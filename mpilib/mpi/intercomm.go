package mpi

import (
	"context"
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// An Intercomm joins two groups that have no process in common, which may
// belong to different jobs. Everything is done through the ordinary
// communicator that holds both, so rank r of the other group is reached by
//
//	mpi.Send(ctx, ic.Merged(), buf, ic.Remote(r), tag)
type Intercomm core.Intercomm

func (ic *Intercomm) core() *core.Intercomm { return (*core.Intercomm)(ic) }

// Local returns a communicator of this process's own group, which closes with ic.
func (ic *Intercomm) Local() *Comm { return (*Comm)(ic.core().Local()) }

// Merged returns the communicator of both groups, which closes with ic. The
// group that spawned, that accepted, or whose leader has the lower rank in the
// bridge comes first.
func (ic *Intercomm) Merged() *Comm { return (*Comm)(ic.core().Merged()) }

// RemoteSize returns the number of processes in the other group.
func (ic *Intercomm) RemoteSize() int { return ic.core().RemoteSize() }

// Remote returns the rank in [Intercomm.Merged] of the other group's given
// rank. If there is none it returns -1, which every call refuses.
func (ic *Intercomm) Remote(rank int) int {
	if rank < 0 || rank >= ic.RemoteSize() {
		return -1
	}
	return ic.core().Remote(rank)
}

// Close closes both communicators. It waits for no other rank.
func (ic *Intercomm) Close(ctx context.Context) error {
	return errors.Join(ic.Local().Close(ctx), ic.Merged().Close(ctx))
}

// BcastAcross copies the src of each group's rank 0 to the dst of every rank of
// the other group. The other ranks' src is ignored, and either direction may be
// empty. It is a collective of both groups. After a [Reduce] or a [Gather] to
// rank 0 of [Intercomm.Local], it makes MPI's Allreduce or Allgather between groups.
func BcastAcross[T any](ctx context.Context, ic *Intercomm, dst, src []T) error {
	k := describe(new(collective), ic.Merged(), signature.BcastAcross, dst, src)
	if ic.Local().Rank() == 0 && datatype.Overlap(k.Dst, k.Src) {
		k.invalid("dst and src overlap")
	}
	return k.result(ic.core().BcastAcross(ctx, &k.Call, k.err))
}

// NewIntercomm joins the ranks of local to those of another communicator, and
// is a collective of both. The two leaders, which are their ranks 0, find each
// other through bridge: each names the other's rank in it, and they exchange one
// message with the given tag. The other ranks' last three arguments are ignored.
// If a leader gives up before that exchange has ended, it revokes bridge.
func NewIntercomm(ctx context.Context, local, bridge *Comm, remoteLeader, tag int, opts ...CommOption) (*Intercomm, error) {
	const op = "NewIntercomm"
	if local == nil {
		return nil, local.callError(op, errNilComm)
	}
	mistake := checkBridge(bridge, remoteLeader, tag)
	ic, err := local.core().NewIntercomm(ctx, core.Leader{Mistake: mistake}, bridge.core(), remoteLeader, tag, nameOf(opts))
	return (*Intercomm)(ic), local.callError(op, err)
}

func checkBridge(bridge *Comm, remoteLeader, tag int) error {
	if bridge == nil {
		return invalid("bridge is nil on the leader")
	}
	if remoteLeader < 0 || remoteLeader >= bridge.Size() || remoteLeader == bridge.Rank() {
		return invalid("remoteLeader is %d, which is not another of bridge's %d ranks", remoteLeader, bridge.Size())
	}
	return bridge.checkSend(remoteLeader, tag)
}

// Accept waits for one group to call [Comm.Connect] with the same path, and joins
// it to c. The other group may belong to any job of the same gompi protocol,
// however that was launched. It is a collective, and only rank 0's path is read.
//
// While it waits, Accept keeps a file at path, which must not exist yet and
// which the other group's rank 0 must be able to see. Only this user can read
// it. Whoever connects is trusted like a rank of this job.
//
// Accept and Connect need Linux. Elsewhere they give [errors.ErrUnsupported].
func (c *Comm) Accept(ctx context.Context, path string, opts ...CommOption) (*Intercomm, error) {
	const op = "Accept"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	ic, err := c.core().Accept(ctx, path, nameOf(opts))
	return (*Intercomm)(ic), c.callError(op, err)
}

// Connect waits until a group calls [Comm.Accept] with path, and joins c to it.
// It is a collective, and only rank 0's path is read. If several groups connect,
// each Accept takes one.
func (c *Comm) Connect(ctx context.Context, path string, opts ...CommOption) (*Intercomm, error) {
	const op = "Connect"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	ic, err := c.core().Connect(ctx, path, nameOf(opts))
	return (*Intercomm)(ic), c.callError(op, err)
}
