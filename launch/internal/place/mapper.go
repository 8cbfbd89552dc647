package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
)

// A mapper deals one job's ranks to the objects of one host, and chooses their CPUs there.
type mapper struct {
	Policy
	host    string
	machine hardware.Machine // within the CPUSet
	objects []*object
	unbound bool // the mapping only counts and orders the ranks
}

// An object is one of those that ranks are mapped by.
type object struct {
	number  int
	targets []*target
	ranks   int // of every job
}

// A target is something that a rank on an object may be bound to.
type target struct {
	cpus     hardware.CPUs
	share    hardware.CPUs // those inside the object: fewer, if ranks are mapped by core and bound to a socket
	socket   int
	capacity int // ranks that it holds before they share a CPU
	ranks    int
}

// A location is where the mapping has put one rank.
type location struct {
	object int
	share  hardware.CPUs
	cpus   hardware.CPUs // nil if it is unbound
}

// overload is how many times over the target's CPUs are taken.
func (t *target) overload() int { return t.ranks / t.capacity }

func lessUsed(a, b *target) int { return cmp.Or(a.overload()-b.overload(), a.ranks-b.ranks) }

func newMapper(p Policy, host Host) (*mapper, error) {
	m := &mapper{Policy: p, host: host.Name, machine: host.Machine, unbound: p.BindTo == Unbound}
	if p.CPUSet != nil {
		cpus, err := pick(host.Machine[p.cpuLevel()], p.CPUSet, p.cpuLevel())
		if err != nil {
			return nil, fmt.Errorf("--cpu-set does not fit %s: %w", host.Name, err)
		}
		m.machine = host.Machine.Within(cpus)
	}
	if p.IfSupported && len(m.machine[p.BindTo]) == 0 {
		m.BindTo, m.Width, m.unbound = "", 0, true
	}
	for _, level := range []hardware.Level{hardware.Node, m.MapBy, m.bindLevel(), m.RankLevel} {
		if level != "" && len(m.machine[level]) == 0 {
			return nil, fmt.Errorf("the daemon on %s finds no %s in %s; choose another object", host.Name, level, hardware.Sysfs)
		}
	}
	m.findObjects()
	m.countOthers(host.Bound)
	return m, nil
}

// pick returns the CPUs of the objects that have these numbers, each once.
func pick(objects []hardware.CPUs, numbers []int, level hardware.Level) (hardware.CPUs, error) {
	var cpus hardware.CPUs
	for _, number := range numbers {
		if number >= len(objects) {
			return nil, fmt.Errorf("there is no %s %d among the %d that the job may use", level, number, len(objects))
		}
		if !slices.Contains(cpus, objects[number][0]) {
			cpus = append(cpus, objects[number]...)
		}
	}
	return cpus, nil
}

func (m *mapper) findObjects() {
	level, cpuLevel := cmp.Or(m.bindLevel(), hardware.Node), m.cpuLevel()
	if m.PE > 0 {
		cpuLevel = level
	}
	targetOf, cpuOf, socketOf := m.machine.Numbers(level), m.machine.Numbers(cpuLevel), m.machine.Numbers(hardware.Socket)
	for number, cpus := range m.machine[m.mapLevel()] {
		if m.MapBy == "" && m.width() == 1 && m.PE == 0 && m.CPUSet == nil {
			// The kernel's order mostly reaches every core before a second hardware thread.
			cpus = slices.Sorted(slices.Values(cpus))
		}
		o := &object{number: number}
		for _, share := range hardware.Group(cpus, targetOf) {
			o.targets = append(o.targets, &target{
				cpus: m.machine[level][targetOf[share[0]]], share: share,
				socket: socketOf[share[0]], capacity: max(1, len(hardware.Group(share, cpuOf))),
			})
		}
		m.objects = append(m.objects, o)
	}
}

// countOthers counts each bound rank of another job wherever it may run.
func (m *mapper) countOthers(bound []hardware.CPUs) {
	for _, cpus := range bound {
		isTaken := map[int]bool{}
		for _, cpu := range cpus {
			isTaken[cpu] = true
		}
		for _, o := range m.objects {
			touched := 0
			for _, t := range o.targets {
				if slices.ContainsFunc(t.share, func(cpu int) bool { return isTaken[cpu] }) {
					t.ranks++
					touched = 1
				}
			}
			o.ranks += touched
		}
	}
}

// room returns how many more ranks fit without sharing a CPU.
func (m *mapper) room() int {
	ranks := 0
	for _, o := range m.objects {
		free := 0
		for _, t := range o.targets {
			free += max(0, t.capacity-t.ranks)
		}
		ranks += free / m.width()
	}
	return ranks
}

// locate maps count ranks, in order.
func (m *mapper) locate(count int) ([]location, error) {
	// A binding that the user did not ask for would only hinder ranks that outnumber the CPUs.
	crowded := m.BindTo == "" && m.PE == 0 && count > len(m.machine[hardware.Thread])
	if m.PerObject > 0 {
		slices.SortStableFunc(m.objects, func(a, b *object) int { return a.ranks - b.ranks })
	}
	locations := make([]location, count)
	for i := range locations {
		o, targets := m.next(i)
		if targets == nil || m.exclusive() && worstOverload(targets) > 0 {
			return nil, m.noRoom(count)
		}
		l := o.take(targets)
		if m.unbound || crowded || m.bindLevel() == "" {
			l.cpus = nil
			if m.CPUSet != nil {
				l.cpus = m.machine.All()
			}
		}
		locations[i] = l
	}
	return locations, nil
}

// next chooses the object of the i-th rank and its targets there, which are nil if no object is large enough.
// Of the objects whose CPUs are least taken, that is the first with the fewest ranks.
func (m *mapper) next(i int) (best *object, bestTargets []*target) {
	if m.PerObject > 0 {
		o := m.objects[i/m.PerObject]
		return o, m.choose(o)
	}
	for _, o := range m.objects {
		targets := m.choose(o)
		if targets == nil {
			continue
		}
		if best == nil || cmp.Or(worstOverload(targets)-worstOverload(bestTargets), o.ranks-best.ranks) < 0 {
			best, bestTargets = o, targets
		}
	}
	return best, bestTargets
}

func worstOverload(targets []*target) int { return slices.MaxFunc(targets, lessUsed).overload() }

// choose returns the least used targets of o for one rank. With PE they are in one socket, if any has room.
func (m *mapper) choose(o *object) []*target {
	width := m.width()
	switch {
	case len(o.targets) < width:
		return nil
	case width == 1:
		return []*target{slices.MinFunc(o.targets, lessUsed)}
	}
	targets := slices.SortedStableFunc(slices.Values(o.targets), lessUsed)
	if m.PE > 0 {
		for run := targets; len(run) >= width && run[width-1].ranks == targets[0].ranks; run = run[1:] {
			if run[0].socket == run[width-1].socket {
				return run[:width]
			}
		}
	}
	return targets[:width]
}

func (o *object) take(targets []*target) location {
	o.ranks++
	l := location{object: o.number}
	for _, t := range targets {
		t.ranks++
		l.cpus = append(l.cpus, t.cpus...)
		l.share = append(l.share, t.share...)
	}
	return l
}

func (m *mapper) noRoom(count int) error {
	level, where := m.bindLevel(), m.host
	if m.mapLevel() != hardware.Node {
		where = fmt.Sprintf("%s of %s", plural(len(m.objects), m.MapBy), m.host)
	}
	if m.PE == 0 && m.Width == 0 {
		level = m.cpuLevel()
	}
	remedy := "use fewer ranks or more hosts, or add --oversubscribe to let ranks share CPUs"
	switch {
	case slices.ContainsFunc(m.objects, func(o *object) bool { return len(o.targets) < m.width() }):
		remedy = "give each rank fewer, or map by a larger object"
	case m.NoOverload:
		remedy = "use fewer ranks or more hosts, or leave out no-overload"
	}
	return fmt.Errorf("cannot give %s to each of %s on %s, with %s in all; %s",
		plural(m.width(), level), plural(count, "rank"), where, plural(len(m.machine[level]), level), remedy)
}

func plural[Noun ~string](n int, noun Noun) string {
	if n == 1 {
		return fmt.Sprint("1 ", noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
