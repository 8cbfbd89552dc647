package wire

import (
	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/launch/internal/place"
)

// SetPolicy stores p in s.
func (s *Submit) SetPolicy(p place.Policy) {
	s.PerNode, s.ByNode, s.BindTo = int32(min(p.PerNode, place.MaxRanks)), p.ByNode, string(p.BindTo)
	s.Policy = &Policy{
		MapBy: string(p.MapBy), PerObject: int32(p.PerObject), Span: p.Span, Pe: int32(p.PE),
		NoOversubscribe: p.NoOversubscribe, ThreadCpus: p.ThreadCPUs, CpuSet: convert[int32](p.CPUSet),
		RankBy: string(p.RankBy), RankLevel: string(p.RankLevel),
		Width: int32(p.Width), Overload: p.Overload, NoOverload: p.NoOverload, IfSupported: p.IfSupported,
		ReportBindings: p.ReportBindings, DisplayMap: p.DisplayMap, DoNotLaunch: p.DoNotLaunch,
	}
	for _, pin := range p.Pins {
		s.Policy.Pins = append(s.Policy.Pins, &Pin{Host: pin.Host, Slots: pin.Slots})
	}
}

// PlacePolicy returns what SetPolicy has stored.
func (s *Submit) PlacePolicy() place.Policy {
	m := s.Policy
	p := place.Policy{
		PerNode: int(s.PerNode), ByNode: s.ByNode, BindTo: hardware.Level(s.BindTo),
		MapBy: hardware.Level(m.GetMapBy()), PerObject: int(m.GetPerObject()), Span: m.GetSpan(), PE: int(m.GetPe()),
		NoOversubscribe: m.GetNoOversubscribe(), ThreadCPUs: m.GetThreadCpus(), CPUSet: convert[int](m.GetCpuSet()),
		RankBy: place.Order(m.GetRankBy()), RankLevel: hardware.Level(m.GetRankLevel()),
		Width: int(m.GetWidth()), Overload: m.GetOverload(), NoOverload: m.GetNoOverload(), IfSupported: m.GetIfSupported(),
		ReportBindings: m.GetReportBindings(), DisplayMap: m.GetDisplayMap(), DoNotLaunch: m.GetDoNotLaunch(),
	}
	for _, pin := range m.GetPins() {
		p.Pins = append(p.Pins, place.Pin{Host: pin.Host, Slots: pin.Slots})
	}
	return p
}

// NewMachine returns a daemon's description of its host or, for nil, the controller's request for it.
func NewMachine(machine hardware.Machine) *Message {
	m := &Machine{Levels: map[string]*CPULists{}}
	for level, objects := range machine {
		m.Levels[string(level)] = NewCPULists(objects)
	}
	return &Message{Job: NoJob, Body: &Message_Machine{m}}
}

// Hardware is the inverse of NewMachine. It never returns nil.
func (m *Machine) Hardware() hardware.Machine {
	machine := hardware.Machine{}
	for level, objects := range m.Levels {
		machine[hardware.Level(level)] = objects.Hardware()
	}
	return machine
}

// NewCPULists converts lists for a message.
func NewCPULists(lists []hardware.CPUs) *CPULists {
	m := &CPULists{}
	for _, cpus := range lists {
		m.Lists = append(m.Lists, &CPULists_List{Cpus: convert[int32](cpus)})
	}
	return m
}

// Hardware is the inverse of NewCPULists.
func (m *CPULists) Hardware() []hardware.CPUs {
	var lists []hardware.CPUs
	for _, list := range m.GetLists() {
		lists = append(lists, convert[int](list.Cpus))
	}
	return lists
}

func convert[To, From int | int32](numbers []From) []To {
	var out []To
	for _, n := range numbers {
		out = append(out, To(n))
	}
	return out
}
