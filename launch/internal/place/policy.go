package place

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
)

// Unbound is the level of --bind-to none.
const Unbound hardware.Level = "none"

// An Order is a way to number the ranks once they are mapped.
type Order string

// The orders of --rank-by.
const (
	OrderSlot   Order = "slot"   // host after host
	OrderNode   Order = "node"   // the hosts in turn
	OrderFill   Order = "fill"   // object after object
	OrderObject Order = "object" // host after host, and its objects in turn
	OrderSpan   Order = "span"   // the objects of all hosts in turn
)

// A Policy says how a job's ranks are mapped, numbered and bound. The zero
// Policy fills one host after another, and binds nothing.
type Policy struct {
	PerNode         int            // ranks on each host, in place of its slots; 0 to use the slots
	ByNode          bool           // deal ranks to the hosts in turn, instead of filling one host first
	MapBy           hardware.Level // deal a host's ranks to these objects
	PerObject       int            // ranks on each of them, in place of the slots
	Span            bool           // deal ranks to the objects of all hosts in turn
	PE              int            // cores, or hardware threads, that each rank has to itself
	NoOversubscribe bool           // refuse more ranks than slots
	ThreadCPUs      bool           // count hardware threads, and not cores
	CPUSet          []int          // the only cores, or hardware threads, to use, by logical number
	Rankfile        string
	Pins            []Pin // by rank, once Rankfile has been read

	RankBy    Order
	RankLevel hardware.Level // the objects of RankBy, if not MapBy

	BindTo      hardware.Level
	Width       int  // objects that each rank is bound to, as in core:2
	Overload    bool // with PE, let ranks share CPUs if they must
	NoOverload  bool // without PE, refuse that
	IfSupported bool // leave ranks unbound on a host that does not show BindTo

	ReportBindings bool
	DisplayMap     bool
	DoNotLaunch    bool
}

// Check refuses options that contradict each other.
func (p Policy) Check() error {
	switch mapsOrRanks := p.PerNode > 0 || p.ByNode || p.MapBy != "" || p.PE > 0 || p.RankBy != "" || p.CPUSet != nil; {
	case p.Rankfile != "" && mapsOrRanks:
		return errors.New("--rankfile places every rank itself; leave out --map-by, --ppn, --rank-by and --cpu-set")
	case p.Rankfile != "" && (p.Width > 1 || !p.bindsCPUs()):
		return errors.New("--rankfile names cores or hardware threads; leave out --bind-to")
	case p.PerNode > 0 && p.PerObject > 0:
		return fmt.Errorf("--ppn and ppr:%d:%s both give a host's ranks; leave one out", p.PerObject, p.MapBy)
	case p.Width > 0 && (p.BindTo == "" || p.BindTo == Unbound):
		return errors.New("a count in --bind-to needs an object, as in core:2")
	case p.PE > 0 && !p.bindsCPUs():
		return fmt.Errorf("PE=%d cannot go with --bind-to %s; bind to core or hwthread", p.PE, p.BindTo)
	case p.PE > 0 && p.Width > 0 && p.PE != p.Width:
		return fmt.Errorf("PE=%d contradicts --bind-to %s:%d; leave one out", p.PE, p.BindTo, p.Width)
	}
	return nil
}

func (p Policy) bindsCPUs() bool {
	return p.BindTo == "" || p.BindTo == Unbound || p.BindTo == hardware.Core || p.BindTo == hardware.Thread
}

// NeedsMachines reports whether Assign must know each host's Machine.
func (p Policy) NeedsMachines() bool {
	return p.HostsNeedMachines() || p.bindLevel() != "" || p.CPUSet != nil || p.RankLevel != ""
}

// HostsNeedMachines reports whether even the number of ranks on a host depends on its Machine.
func (p Policy) HostsNeedMachines() bool {
	return p.PerObject > 0 || p.Span || p.PE > 0 || p.NoOverload || p.Pins != nil
}

// HostsOnly returns the part of the policy that chooses hosts, unless HostsNeedMachines.
func (p Policy) HostsOnly() Policy {
	return Policy{PerNode: p.PerNode, ByNode: p.ByNode, NoOversubscribe: p.NoOversubscribe}
}

// cpuLevel is what the user counts as a CPU.
func (p Policy) cpuLevel() hardware.Level {
	if p.BindTo == hardware.Thread || p.MapBy == hardware.Thread || p.ThreadCPUs {
		return hardware.Thread
	}
	return hardware.Core
}

// bindLevel is where the mapping puts a rank, even if it is then left unbound. It is empty for the whole host.
func (p Policy) bindLevel() hardware.Level {
	switch {
	case p.BindTo != "" && p.BindTo != Unbound:
		return p.BindTo
	case p.PE > 0:
		return p.cpuLevel()
	}
	return p.MapBy
}

// mapLevel is the host for core:PE=2 and the like, where a rank is wider than one object.
func (p Policy) mapLevel() hardware.Level {
	isWider := p.MapBy == p.bindLevel() && p.width() > 1 || p.MapBy == hardware.Thread && p.PE > 0
	if isWider && p.PerObject == 0 {
		return hardware.Node
	}
	return cmp.Or(p.MapBy, hardware.Node)
}

func (p Policy) width() int { return max(p.PE, p.Width, 1) }

// exclusive reports whether ranks must not share CPUs.
func (p Policy) exclusive() bool { return p.NoOverload || p.PE > 0 && !p.Overload }

// order is RankBy, or else Open MPI 5's default for the mapping.
func (p Policy) order() Order {
	switch {
	case p.RankBy != "":
		return p.RankBy
	case p.ByNode:
		return OrderNode
	case p.Span:
		return OrderSpan
	}
	return OrderFill
}
