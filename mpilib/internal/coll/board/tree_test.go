package board

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
)

// describe returns a machine with two sockets, 32 cores to a NUMA node and 8 to a cache.
func describe(cores int) hardware.Machine {
	m := hardware.Machine{}
	all := make(hardware.CPUs, cores)
	for cpu := range all {
		all[cpu] = cpu
	}
	for level, n := range map[hardware.Level]int{hardware.Socket: (cores + 1) / 2, hardware.NUMA: 32, hardware.L3: 8, hardware.Thread: 1} {
		m[level] = slices.Collect(slices.Chunk(all, n))
	}
	return m
}

// bindings give the CPUs of each rank, on a machine with a core for each.
var bindings = map[string]func(m hardware.Machine, rank int) hardware.CPUs{
	"by core":   func(_ hardware.Machine, rank int) hardware.CPUs { return hardware.CPUs{rank} },
	"by socket": func(m hardware.Machine, rank int) hardware.CPUs { return m[hardware.Socket][rank%2][rank/2:][:1] },
	"shuffled": func(m hardware.Machine, rank int) hardware.CPUs {
		return rand.New(rand.NewPCG(1, 2)).Perm(len(m[hardware.Thread]))[rank:][:1]
	},
	"unbound": func(m hardware.Machine, _ int) hardware.CPUs { return m.All() },
}

func placesOf(size int, binding string) []Place {
	m := describe(size)
	places := make([]Place, size)
	for rank := range places {
		cpus := bindings[binding](m, rank)
		within := map[hardware.Level]string{}
		for _, level := range levels {
			for number, object := range m[level] {
				if slices.Contains(object, cpus[0]) && slices.Contains(object, cpus[len(cpus)-1]) {
					within[level] = fmt.Sprint(number)
				}
			}
		}
		places[rank] = NewPlace(cpus, within)
	}
	return places
}

func TestTreeFollowsTheMachine(t *testing.T) {
	for binding, parentOf := range map[string]map[int]uint16{
		"by core":   {7: 0, 9: 8, 24: 0, 40: 32, 96: 0, 128: 0, 160: 128, 255: 248},
		"by socket": {1: 0, 2: 0, 3: 1, 19: 17, 17: 1, 65: 1, 80: 64},
		"unbound":   {15: 0, 16: 0, 17: 16, 240: 0, 255: 240},
	} {
		parents := Parents(placesOf(256, binding))
		for rank, want := range parentOf {
			if parents[rank] != want {
				t.Errorf("%s: the parent of rank %d is %d, want %d", binding, rank, parents[rank], want)
			}
		}
	}
}

func TestRanksThatAreFewOrShareCPUsHaveNoTree(t *testing.T) {
	bound := placesOf(32, "by core")
	for name, places := range map[string][]Place{
		"16 ranks":        bound[:16],
		"two to a core":   slices.Concat(bound, bound),
		"32 on two CPUs":  slices.Repeat([]Place{NewPlace(hardware.CPUs{0, 1}, nil)}, 32),
		"on unknown CPUs": slices.Repeat([]Place{NewPlace(nil, nil)}, 32),
	} {
		if Parents(places) != nil {
			t.Errorf("%s have a tree", name)
		}
	}
}

// A trial is a call with its operands, and the model's result.
type trial struct {
	kind     string
	root     int
	inPlace  bool
	operands [][]byte
	total    []byte
}

// drawTrials returns runs of short calls, in which ranks get ahead of each other, and a few long ones.
func drawTrials(size int) []trial {
	r := rand.New(rand.NewPCG(3, uint64(size)))
	noise := make([]byte, 80<<10)
	for i := range noise {
		noise[i] = byte(r.Uint32())
	}
	var trials []trial
	add := func(kind string, n, root int) {
		tr := trial{kind: kind, root: root, inPlace: r.IntN(2) == 0}
		for range size {
			tr.operands = append(tr.operands, noise[r.IntN(len(noise)-n):][:n])
		}
		tr.total = totalByRows(tr.operands)
		trials = append(trials, tr)
	}
	kinds := []string{"Barrier", "Gather", "Bcast", "Reduce", "Allreduce", "ReduceScatter"}
	for _, n := range []int{0, 6, 111, 600, 1500} {
		for _, kind := range kinds {
			add(kind, n, r.IntN(2)*r.IntN(size))
		}
	}
	for _, n := range []int{0, 3, 111, 126, 600} { // the longest is too long for a tree's Allgather
		add("Allgather", n, 0)
		add("Allgatherv", n, 0)
		if IsShort(size, noise[:n]) {
			add("Scan", n, 0)
			add("Exscan", n, 0)
		}
	}
	for range postSlots + 6 {
		add("Reduce", 9, 0)
	}
	if size < 40 {
		for _, kind := range kinds[3:] {
			add(kind, maxPost+1200, size-1)
		}
	}
	return trials
}

// run reports whether the call gives this rank the right result.
func (tr trial) run(r *testRank, entered *atomic.Int64) bool {
	src := bytes.Clone(tr.operands[r.rank])
	dst := make([]byte, len(src))
	if tr.inPlace {
		dst = src
	}
	entered.Add(1)
	switch tr.kind {
	case "Barrier":
		r.Barrier()
		return entered.Load() == int64(r.size)
	case "Gather":
		r.Gather(nil, nil, tr.root)
		return r.rank != tr.root || entered.Load() == int64(r.size)
	case "Bcast":
		r.Bcast(src, tr.root)
		return bytes.Equal(src, tr.operands[tr.root])
	case "Reduce":
		want := bytes.Clone(dst)
		if r.rank == tr.root {
			want = tr.total
		}
		r.Reduce(dst, src, tr.root)
		return bytes.Equal(dst, want)
	case "Allreduce":
		r.Allreduce(dst, src)
		return bytes.Equal(dst, tr.total)
	case "Scan":
		r.Scan(dst, src, false)
		return bytes.Equal(dst, fold(tr.operands[:r.rank+1]))
	case "Exscan":
		want := bytes.Clone(dst)
		if r.rank > 0 {
			want = fold(tr.operands[:r.rank])
		}
		r.Scan(dst, src, true)
		return bytes.Equal(dst, want)
	case "Allgather", "Allgatherv":
		return tr.allgather(r)
	}
	p := blocks.Partition{Unit: r.call.Elem}
	for rank := range r.size {
		count := len(src) / p.Unit
		p.Ranges = append(p.Ranges, blocks.Range{Start: count * rank / r.size, End: count * (rank + 1) / r.size})
	}
	dst = make([]byte, len(p.Of(src, r.rank)))
	r.ReduceScatter(dst, src, p)
	return bytes.Equal(dst, p.Of(tr.total, r.rank))
}

// allgather gives an Allgatherv blocks that are empty, half as long as the operand, and all of it.
func (tr trial) allgather(r *testRank) bool {
	p, want := blocks.Partition{Unit: len(tr.total)}, slices.Concat(tr.operands...)
	if tr.kind == "Allgatherv" {
		p, want = blocks.Partition{Unit: 1}, nil
		for rank, operand := range tr.operands {
			start := len(want)
			want = append(want, operand[:len(operand)*(rank%3)/2]...)
			p.Ranges = append(p.Ranges, blocks.Range{Start: start, End: len(want)})
		}
	}
	buf := make([]byte, len(want))
	copy(p.Of(buf, r.rank), tr.operands[r.rank])
	r.Allgather(buf, p)
	return bytes.Equal(buf, want)
}

// The operator shows any change in the order of its operands.
func TestResultsDoNotDependOnTheTree(t *testing.T) {
	for size, names := range map[int][]string{17: {"unbound"}, 35: {"by core", "shuffled"}, 64: {"by socket"}, 130: {"by core"}} {
		trials := drawTrials(size)
		for _, binding := range names {
			entered := make([]atomic.Int64, len(trials))
			runRanks(ranksOn(newMemory(size), size, Parents(placesOf(size, binding))), func(r *testRank) {
				r.call.Elem = 3
				for i, tr := range trials {
					if !tr.run(r, &entered[i]) {
						t.Errorf("%s: call %d, %s of %d bytes, is wrong on rank %d of %d", binding, i, tr.kind, len(tr.total), r.rank, size)
					}
				}
			})
		}
	}
}

func TestOnlyPostsOnTheTreeAreFreedByItsNeighbours(t *testing.T) {
	const size, leaf, parent = 34, 17, 16
	for _, broadcasts := range []bool{false, true} {
		ranks := ranksOn(newMemory(size), size, Parents(placesOf(size, "unbound")))
		ranks[parent].finish(phase{number: 3 * postSlots})
		writer := ranks[leaf]
		writer.givesUp = true
		if broadcasts {
			writer.Bcast([]byte{1}, leaf)
		}
		for range 2 * postSlots {
			writer.Reduce(nil, []byte{1}, 0)
		}
		if waited := writer.call.Err != nil; waited != broadcasts {
			t.Errorf("with a broadcast unread: %v, but waited: %v", broadcasts, waited)
		}
	}
}
