package place

import (
	"cmp"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
)

// This file joins the hosts' mappers to Assign: before it, to say how many ranks
// each host takes, and after it, to number and bind them.

// A fit is what a host's CPUs allow of one job.
type fit struct {
	perNode int // ranks in place of the slots, or 0
	turn    int // ranks that it takes before the next host does
	room    int // ranks that it holds, without other jobs
	roomNow int
}

func (p Policy) fit(host Host) (fit, error) {
	f := fit{perNode: p.PerNode, turn: MaxRanks, room: MaxRanks, roomNow: MaxRanks}
	if p.ByNode {
		f.turn = 1
	}
	if !p.HostsNeedMachines() {
		return f, nil
	}
	now, err := newMapper(p, host)
	if err != nil {
		return f, err
	}
	if p.Span {
		f.turn = len(now.objects)
	}
	f.perNode = cmp.Or(min(p.PerObject*len(now.objects), MaxRanks), p.PerNode)
	if f.perNode > 0 || p.PE == 0 && !p.NoOverload {
		return f, nil // a host that cannot hold the ranks that the user has counted is an error, later
	}
	host.Bound = nil
	idle, _ := newMapper(p, host)
	f.room, f.roomNow = idle.room(), now.room()
	return f, nil
}

// locate maps count ranks to a host. They wait if only other jobs are in their way.
func (p Policy) locate(host Host, count int) ([]location, error) {
	if !p.NeedsMachines() || count == 0 {
		return make([]location, count), nil
	}
	m, err := newMapper(p, host)
	if err != nil {
		return nil, err
	}
	locations, err := m.locate(count)
	if err == nil || host.Bound == nil {
		return locations, err
	}
	host.Bound = nil
	_, err = p.locate(host, count)
	return nil, cmp.Or(err, ErrBusy)
}

// A process is a rank that has its place, but not yet its number.
type process struct {
	location
	host    int
	program int
	order   [3]int // sorts it among those of its program
}

// bind maps the ranks that each host has got, and numbers them anew.
func (pl *Placement) bind(pool []Host, p Policy) error {
	var processes []process
	for i, host := range pool {
		locations, err := p.locate(host, len(pl.Ranks[i]))
		if err != nil {
			return err
		}
		local := make([]process, len(locations))
		for j, l := range locations {
			local[j] = process{location: l, host: i, program: pl.programOf(pl.Ranks[i][j])}
		}
		p.setOrder(local, host.Machine)
		processes = append(processes, local...)
	}
	slices.SortStableFunc(processes, func(a, b process) int {
		return cmp.Or(a.program-b.program, slices.Compare(a.order[:], b.order[:]))
	})
	pl.Ranks, pl.CPUs = make([][]int, len(pool)), make([][]hardware.CPUs, len(pool))
	for rank, process := range processes {
		pl.add(process.host, rank, process.cpus)
	}
	return nil
}

// add gives a host its next rank. Either all of a host's ranks are bound, or none.
func (pl *Placement) add(host, rank int, cpus hardware.CPUs) {
	pl.Ranks[host] = append(pl.Ranks[host], rank)
	if cpus != nil {
		pl.CPUs[host] = append(pl.CPUs[host], slices.Compact(slices.Sorted(slices.Values(cpus))))
	}
}

func (pl *Placement) programOf(rank int) int {
	program := 0
	for rank >= pl.Counts[program] {
		rank -= pl.Counts[program]
		program++
	}
	return program
}

// setOrder says where the processes of one host, which are in the order of mapping, come in the job.
func (p Policy) setOrder(local []process, machine hardware.Machine) {
	numbers := machine.Numbers(p.RankLevel)
	onHost, onObject := map[int]int{}, map[[2]int]int{} // processes so far, by program
	for i := range local {
		x := &local[i]
		object := x.object
		if p.RankLevel != "" {
			object = numbers[x.share[0]]
		}
		round := onObject[[2]int{x.program, object}]
		// A rank that is spread over several objects takes no turn on one of them.
		if len(hardware.Group(x.share, numbers)) <= 1 {
			onObject[[2]int{x.program, object}]++
		}
		switch p.order() {
		case OrderSlot:
			x.order = [3]int{x.host}
		case OrderNode:
			x.order = [3]int{onHost[x.program], x.host}
		case OrderFill:
			x.order = [3]int{x.host, object}
		case OrderObject:
			x.order = [3]int{x.host, round, object}
		case OrderSpan:
			x.order = [3]int{round, x.host, object}
		}
		onHost[x.program]++
	}
}
