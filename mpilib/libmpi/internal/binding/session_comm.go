//go:build cgo

package binding

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

// CommCreateFromGroup is MPI_Comm_create_from_group. Stall reports call the communicator by its tag.
func (c *Call) CommCreateFromGroup(group Handle, tag string, hints, handler Handle, handle Ref) {
	c.beginFromGroup(tag, hints, handler, handle)
	g := *groups.get(group)
	if g.Size() == 0 {
		return
	}
	c.comm = c.commOfGroup(g, tag)
	c.derive(handle, c.comm.core, nil).assertions.set(hints)
}

// IntercommCreateFromGroups is MPI_Intercomm_create_from_groups. Only the leader's remoteGroup and remoteLeader count.
func (c *Call) IntercommCreateFromGroups(group Handle, leader int, remoteGroup Handle, remoteLeader int, tag string, hints, handler Handle, handle Ref) {
	c.beginFromGroup(tag, hints, handler, handle)
	g := *groups.get(group)
	if remote := groups.find(remoteGroup); g.Size() == 0 || remote != nil && remote.Size() == 0 {
		return
	}
	local := c.commOfGroup(g, tag)
	defer closeTemporary(local.core)
	c.comm = local

	var bridge *core.Comm
	other := 0
	own := local.leader(errRank, "local_leader", leader, func() {
		bridge = c.commOfGroup(leadersOf(g, leader, groups.get(remoteGroup), remoteLeader), tag).core
		other = 1 - bridge.Rank()
	})
	defer closeTemporary(bridge)
	comm := c.join(handle, errOther, func() (*core.Intercomm, error) {
		return local.core.NewIntercomm(forever, own, bridge, other, 0, tag)
	})
	comm.assertions.set(hints)
}

// leadersOf returns the two leaders, in the same order on both.
func leadersOf(local core.Group, leader int, remote *core.Group, remoteLeader int) core.Group {
	checkGroupRank(remote, remoteLeader)
	if shared := local.Intersection(*remote).Size(); shared > 0 {
		raise(errGroup, "the two groups have %d processes in common, and must have none", shared)
	}
	return session.Sorted(local.Include([]int{leader}).Union(remote.Include([]int{remoteLeader})))
}

func closeTemporary(comm *core.Comm) {
	if comm != nil {
		_ = comm.CloseAfterPending() // fails only if it is closed
	}
}

// beginFromGroup checks what the calls that need no communicator have in common.
func (c *Call) beginFromGroup(tag string, hints, handler Handle, handle Ref) {
	handle.setHandle(comms.null)
	c.useErrhandler(forComms, handler, comms.null)
	c.comm = world // which only describes errors
	checkHints(hints)
	if limit := constant("MPI_MAX_STRINGTAG_LEN"); len(tag) > limit {
		raise(errArg, "stringtag has %d characters, over the limit of %d", len(tag), limit)
	}
}

// commOfGroup returns a communicator that has no handle. Those derived from it get the call's error handler and g's session.
func (c *Call) commOfGroup(g core.Group, tag string) *Comm {
	if g.Rank() == core.NoRank {
		raise(errGroup, "this process is not in the group, and only members may call")
	}
	comm := &Comm{errorTarget: *c.target, session: sessions.find(Handle(g.Owner()))}
	var err error
	unlocked(func() { comm.core, err = session.CreateFromGroup(forever, g, tag) })
	c.check(err)
	return comm
}
