//go:build cgo

package binding

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// A Comm is a communicator, of one group or of two.
type Comm struct {
	errorTarget
	core            *core.Comm
	name            string
	errhandlerIsSet bool
	attributes      attributes
	assertions      assertions
	session         *mpiSession // nil if it comes from MPI_Init
	topology        *topology   // nil if it has none
	persistent      int         // requests that may start on it
	turns           map[partitionedRoute]int
	sendBuffer      sendBuffer
	freed           bool
}

func predefineComm(name string, c *core.Comm) *Comm {
	comm := &Comm{core: c, name: name}
	comm.errhandler = errorsAreFatal
	comm.handle = comms.predefine(name, comm)
	return comm
}

// derive gives the program a communicator made from the call's, or MPI_COMM_NULL and nil.
func (c *Call) derive(handle Ref, made *core.Comm, err error) *Comm {
	handle.setHandle(comms.null)
	c.check(err)
	if made == nil {
		return nil
	}
	comm := &Comm{core: made, session: c.comm.session}
	comm.errhandler = c.comm.errhandler
	comm.handle = comms.add(comm)
	handle.setHandle(comm.handle)
	return comm
}

// checkRank checks a rank that a message could name.
func (comm *Comm) checkRank(class errorClass, name string, rank int) {
	size := comm.core.RemoteSize()
	if rank >= 0 && rank < size {
		return
	}
	if comm.isInter() {
		raise(class, "%s is %d, but the remote group has ranks 0 to %d", name, rank, size-1)
	}
	raise(class, "%s is %d, but the communicator has ranks 0 to %d", name, rank, size-1)
}

// CommRank is MPI_Comm_rank.
func (c *Call) CommRank(comm *Comm, rank Ref) {
	rank.set(comm.core.LocalRank())
	comm.shareRankAndSize()
}

// CommSize is MPI_Comm_size.
func (c *Call) CommSize(comm *Comm, size Ref) {
	size.set(comm.core.LocalSize())
	comm.shareRankAndSize()
}

// CommGroup is MPI_Comm_group.
func (c *Call) CommGroup(comm *Comm, group Ref) {
	local, _ := comm.core.Groups()
	handOutGroup(group, comm.session.own(local))
}

// CommCompare is MPI_Comm_compare.
func (c *Call) CommCompare(a, b *Comm, result Ref) {
	localA, remoteA := a.core.Groups()
	localB, remoteB := b.core.Groups()
	relation := compareGroups(localA, localB)
	if remote := compareGroups(remoteA, remoteB); remote != "MPI_IDENT" && relation != "MPI_UNEQUAL" {
		relation = remote
	}
	if relation == "MPI_IDENT" && a != b {
		relation = "MPI_CONGRUENT"
	}
	result.set(constant(relation))
}

// CommDup is MPI_Comm_dup.
func (c *Call) CommDup(comm *Comm, handle Ref) {
	c.beginCollective()
	made, err := comm.core.Dup(forever, "")
	dup := c.derive(handle, made, err)
	dup.topology = comm.topology
	if failed := dup.attributes.copyFrom(comm.attributes, comm.handle); failed != nil {
		c.CommFree(handle)
		c.comm = comm
		panic(failed)
	}
}

// CommDupWithInfo is MPI_Comm_dup_with_info.
func (c *Call) CommDupWithInfo(comm *Comm, hints Handle, handle Ref) {
	checkHints(hints)
	c.CommDup(comm, handle)
	comms.get(handle.handle()).assertions.set(hints)
}

// CommIdup is MPI_Comm_idup. A duplicate waits for no other rank, so the request is complete.
func (c *Call) CommIdup(comm *Comm, handle, ref Ref) {
	c.CommDup(comm, handle)
	handOut(ref, comm, core.Request{}).collective = true
}

// CommIdupWithInfo is MPI_Comm_idup_with_info.
func (c *Call) CommIdupWithInfo(comm *Comm, hints Handle, handle, ref Ref) {
	checkHints(hints)
	c.CommIdup(comm, handle, ref)
	comms.get(handle.handle()).assertions.set(hints)
}

// CommCreate is MPI_Comm_create.
func (c *Call) CommCreate(comm *Comm, group Handle, handle Ref) {
	g := comm.subgroup(group)
	switch {
	case !comm.isInter():
		c.beginCollective()
		made, err := comm.core.CreateTogether(forever, g, "")
		c.derive(handle, made, err)
	case g.Rank() == core.NoRank:
		c.split(core.NoColor, 0, handle)
	default:
		c.split(0, g.Rank(), handle)
	}
}

// subgroup returns a group that is part of this rank's own.
func (comm *Comm) subgroup(group Handle) core.Group {
	g := *groups.get(group)
	local, _ := comm.core.Groups()
	if i := slices.Index(g.RanksIn(local), core.NoRank); i >= 0 {
		raise(errGroup, "rank %d of the group is not in the communicator", i)
	}
	return g
}

// CommCreateGroup is MPI_Comm_create_group.
func (c *Call) CommCreateGroup(comm *Comm, group Handle, tag int, handle Ref) {
	comm.checkIntra()
	checkTag(tag)
	g := comm.subgroup(group)
	var made *core.Comm
	var err error
	unlocked(func() { made, err = comm.core.Create(forever, g, tag, "") })
	c.derive(handle, made, err)
}

// CommSplit is MPI_Comm_split.
func (c *Call) CommSplit(comm *Comm, color, key int, handle Ref) {
	if color == abi.undefined {
		color = core.NoColor
	} else if color < 0 {
		raise(errArg, "color is %d; it must be MPI_UNDEFINED, or not negative", color)
	}
	c.split(color, key, handle)
}

func (c *Call) split(color, key int, handle Ref) *Comm {
	c.beginCollective()
	var made *core.Comm
	var err error
	unlocked(func() { made, err = c.comm.core.Split(forever, color, key, "") })
	return c.derive(handle, made, err)
}

// CommSplitType is MPI_Comm_split_type. The only hardware that it knows is the node.
func (c *Call) CommSplitType(comm *Comm, splitType, key int, hints Handle, handle Ref) {
	checkHints(hints)
	color := core.NoColor
	switch splitType {
	case constant("MPI_COMM_TYPE_SHARED"):
		color = comm.core.FirstToShareMemory()
	case constant("MPI_COMM_TYPE_HW_GUIDED"), constant("MPI_COMM_TYPE_RESOURCE_GUIDED"):
		color = resourceColor(comm, hints)
	case constant("MPI_COMM_TYPE_HW_UNGUIDED"), abi.undefined:
	default:
		raise(errArg, "%d is not a split type", splitType)
	}
	if part := c.split(color, key, handle); part != nil {
		part.assertions.set(hints)
	}
}

// CommFree is MPI_Comm_free.
func (c *Call) CommFree(handle Ref) {
	c.comm = comms.find(handle.handle())
	comm := comms.toFree(handle)
	comm.attributes.deleteAll(comm.handle)
	forgetComms()
	comms.free(handle)
	comm.freed = true
	c.check(comm.closeIfUnused())
}

// closeIfUnused closes a communicator that has been freed, once no persistent request can start on it.
func (comm *Comm) closeIfUnused() error {
	if !comm.freed || comm.persistent > 0 {
		return nil
	}
	return comm.core.CloseAfterPending()
}

// CommSetName is MPI_Comm_set_name.
func (c *Call) CommSetName(comm *Comm, name string) {
	comm.name = name[:min(len(name), limitOf("MPI_MAX_OBJECT_NAME"))]
	comm.core.SetName(comm.name)
}

// CommGetName is MPI_Comm_get_name.
func (c *Call) CommGetName(h Handle, name Text, length Ref) {
	text := comms.nullName
	if h != comms.null {
		text = comms.get(h).name
	}
	length.set(name.set(text, limitOf("MPI_MAX_OBJECT_NAME")))
}
