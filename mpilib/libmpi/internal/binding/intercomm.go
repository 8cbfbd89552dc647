//go:build cgo

package binding

import (
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

func (comm *Comm) isInter() bool { return comm.core.Boundary() != 0 }

// checkIntra refuses an intercommunicator.
func (comm *Comm) checkIntra() {
	if comm.isInter() {
		raise(errComm, "the communicator is an intercommunicator, which this call does not take; see MPI_Intercomm_merge")
	}
}

func (comm *Comm) checkInter() {
	if !comm.isInter() {
		raise(errComm, "the communicator is not an intercommunicator")
	}
}

// CommTestInter is MPI_Comm_test_inter.
func (c *Call) CommTestInter(comm *Comm, flag Ref) { flag.setBool(comm.isInter()) }

// CommRemoteSize is MPI_Comm_remote_size.
func (c *Call) CommRemoteSize(comm *Comm, size Ref) {
	comm.checkInter()
	size.set(comm.core.RemoteSize())
}

// CommRemoteGroup is MPI_Comm_remote_group.
func (c *Call) CommRemoteGroup(comm *Comm, group Ref) {
	comm.checkInter()
	_, remote := comm.core.Groups()
	handOutGroup(group, remote)
}

// IntercommCreate is MPI_Intercomm_create. Only the leader's bridge, remoteLeader and tag count.
func (c *Call) IntercommCreate(localHandle Handle, localLeader int, bridgeHandle Handle, remoteLeader, tag int, handle Ref) {
	local := comms.get(localHandle)
	var bridge *core.Comm
	leader := local.leader(errRank, "local_leader", localLeader, func() {
		peers := comms.get(bridgeHandle)
		peers.checkRank(errRank, "remote_leader", remoteLeader)
		checkTag(tag)
		_, other := peers.core.Groups()
		if !peers.isInter() {
			other = peers.core.Group()
		}
		if other.Include([]int{remoteLeader}).Intersection(local.core.Group()).Size() > 0 {
			raise(errRank, "remote_leader is %d, which is a rank of local_comm; the groups must have no process in common", remoteLeader)
		}
		bridge = peers.core
	})
	c.join(handle, errOther, func() (*core.Intercomm, error) {
		return local.core.NewIntercomm(forever, leader, bridge, remoteLeader, tag, "")
	})
}

// leader checks the leader's rank. On that rank it keeps what check raises, for all to hear.
func (comm *Comm) leader(class errorClass, name string, rank int, check func()) (leader core.Leader) {
	comm.checkIntra()
	comm.checkRank(class, name, rank)
	leader.Rank = rank
	if rank != comm.core.Rank() {
		return leader
	}
	if failed, ok := errors.AsType[*failure](raisedBy(check)); ok {
		leader.Mistake = &core.CodedError{Code: failed.code, Err: failed.err}
	}
	return leader
}

// join gives the program the intercommunicator that find makes from the call's communicator.
// The class is that of a failure to meet the other group.
func (c *Call) join(handle Ref, class errorClass, find func() (*core.Intercomm, error)) *Comm {
	c.beginCollective()
	var made *core.Comm
	var err error
	unlocked(func() {
		var ic *core.Intercomm
		ic, err = find()
		if err == nil {
			made = ic.Across()
		}
	})
	handle.setHandle(comms.null)
	if err != nil {
		panic(&failure{joinErrorCode(err, class), c.comm.core.Report(c.name, core.NoRank, core.AnyTag, err)})
	}
	return c.derive(handle, made, nil)
}

func joinErrorCode(err error, class errorClass) int {
	if coded, ok := errors.AsType[*core.CodedError](err); ok {
		return coded.Code
	}
	if found := classOf(err); found != errOther && found != errArg {
		return found.code()
	}
	return class.code()
}

// IntercommMerge is MPI_Intercomm_merge.
func (c *Call) IntercommMerge(comm *Comm, high bool, handle Ref) {
	comm.checkInter()
	c.beginCollective()
	var made *core.Comm
	var err error
	unlocked(func() { made, err = comm.core.Merge(forever, high, "") })
	c.derive(handle, made, err)
}
