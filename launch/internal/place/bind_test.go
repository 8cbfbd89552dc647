package place

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// newMachine has no caches, and a NUMA node for each socket. The kernel numbers the first thread of every core first.
func newMachine(sockets, coresEach, threadsEach int) hardware.Machine {
	cores := sockets * coresEach
	m := hardware.Machine{}
	for core := range cores {
		var cpus hardware.CPUs
		for thread := range threadsEach {
			cpus = append(cpus, core+thread*cores)
			m[hardware.Thread] = append(m[hardware.Thread], cpus[thread:thread+1])
		}
		m[hardware.Core] = append(m[hardware.Core], cpus)
	}
	m[hardware.Node] = []hardware.CPUs{m.All()}
	m[hardware.Socket] = slices.Collect(slices.Chunk(m.All(), coresEach*threadsEach))
	m[hardware.NUMA] = m[hardware.Socket]
	return m
}

// parseRequest reads pairs of an option and its value. Each -n is a program.
func parseRequest(line string) (req Request, err error) {
	for pair := range slices.Chunk(strings.Fields(line), 2) {
		set := map[string]func(string) error{
			"map-by": req.SetMapping, "rank-by": req.SetRanking, "bind-to": req.SetBinding, "cpu-set": req.SetCPUSet,
			"n": func(text string) error {
				count, err := strconv.Atoi(text)
				req.Programs = append(req.Programs, Program{Count: count})
				return err
			},
		}[strings.TrimLeft(pair[0], "-")]
		if err := set(pair[1]); err != nil {
			return req, err
		}
	}
	if req.Programs == nil {
		req.Programs = []Program{{}}
	}
	if req.Rankfile != "" {
		text, _ := os.ReadFile(req.Rankfile)
		req.Pins, err = ReadRankfile("ranks", strings.NewReader(string(text)))
	}
	return req, errors.Join(err, req.Check())
}

// layout gives each rank's place as HOST:CPUS, or the error. Each of a host's Bound takes a slot.
func layout(pool []Host, line string) string {
	req, err := parseRequest(line)
	if err != nil {
		return err.Error()
	}
	used := make([]int, len(pool))
	for i, host := range pool {
		used[i] = len(host.Bound)
	}
	p, err := Assign(pool, used, req)
	if err != nil {
		return err.Error()
	}
	places := map[int]string{}
	for i, ranks := range p.Ranks {
		cpus := make([]hardware.CPUs, len(ranks))
		copy(cpus, p.CPUs[i])
		for j, rank := range ranks {
			places[rank] = describePlace(pool[i].Name, cpus[j])
		}
	}
	return joinPlaces(places)
}

func describePlace(host string, cpus hardware.CPUs) string {
	return strings.TrimSuffix(host+":"+rankset.Format(cpus), ":")
}

func joinPlaces(places map[int]string) string {
	texts := make([]string, len(places))
	for rank := range texts {
		texts[rank] = places[rank]
	}
	return strings.Join(texts, " ")
}

// expectLayouts takes a want that ends in "..." for the start of an error.
func expectLayouts(t *testing.T, pool []Host, wants map[string]string) {
	t.Helper()
	for line, want := range wants {
		got := layout(pool, line)
		if start, isStart := strings.CutSuffix(want, "..."); got != want && (!isStart || !strings.HasPrefix(got, start)) {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestOnlyBindingNeedsMachines(t *testing.T) {
	expectLayouts(t, []Host{{Name: "a", Slots: 2}, {Name: "b", Slots: 2}}, map[string]string{
		"":                               "a a b b",
		"--map-by node --bind-to none":   "a b a b",
		"--map-by ppr:1:node":            "a b",
		"--rank-by node -n 3":            "a b a",
		"--map-by node --rank-by slot":   "a a b b",
		"--rank-by node -n 1 -n 3":       "a a b b",
		"--map-by :OVERSUBSCRIBE -n 5":   "a a a b b",
		"--map-by :NOOVERSUBSCRIBE -n 5": "5 ranks do not fit: the hosts have room for 4; add slots...",
		"--bind-to core":                 "the daemon on a finds no node in /sys...",
	})
}

func TestBindingOnOneHost(t *testing.T) {
	expectLayouts(t, []Host{{Name: "a", Slots: 8, Machine: newMachine(2, 2, 2)}}, map[string]string{
		"-n 3 --bind-to hwthread":                  "a:0 a:1 a:2",
		"-n 5 --bind-to core":                      "a:0,4 a:1,5 a:2,6 a:3,7 a:0,4",
		"-n 3 --bind-to socket":                    "a:0-1,4-5 a:2-3,6-7 a:0-1,4-5",
		"-n 3 --map-by hwthread":                   "a:0 a:4 a:1",
		"-n 1 --map-by slot:PE=3":                  "a:0-2,4-6",
		"--map-by core:PE=2":                       "a:0-1,4-5 a:2-3,6-7",
		"--map-by slot:PE=2 --bind-to none":        "a a",
		"-n 3 --map-by slot:pe=2,oversubscribe":    "a:0-1,4-5 a:2-3,6-7 a:0-1,4-5",
		"-n 9 --map-by socket":                     "a a a a a a a a a",
		"-n 1 -n 2 --map-by socket --bind-to core": "a:0,4 a:1,5 a:2,6",
		"--map-by ppr:2:socket --rank-by core":     "a:0-1,4-5 a:0-1,4-5 a:2-3,6-7 a:2-3,6-7",
		"-n 2 --cpu-set 1,2":                       "a:1-2,5-6 a:1-2,5-6",
		"-n 2 --cpu-set 1,2 --bind-to core":        "a:1,5 a:2,6",
		"-n 2 --cpu-set 1-3 --map-by socket":       "a:1,5 a:2-3,6-7",
		"--cpu-set 3,0 --bind-to cpu-list:ordered": "a:3,7 a:0,4",
		"-n 1 --cpu-set 1 --map-by :HWTCPUS":       "a:4",
		"-n 2 --bind-to l3cache:if-supported":      "a a",
		"-n 2 --bind-to l3cache":                   "the daemon on a finds no l3cache...",
		"-n 2 --cpu-set 4":                         "--cpu-set does not fit a: there is no core 4 among the 4...",
		"-n 5 --bind-to core:no-overload":          "5 ranks do not fit: the hosts have CPUs for 4...",
		"-n 3 --map-by slot:PE=2":                  "3 ranks do not fit: with 2 cores each, within a node, there is room for 2...",
		"--map-by socket:PE=3":                     "the rank does not fit: with 3 cores each, within a socket, there is room for 0...",
		"-n 3 --map-by ppr:1:socket":               "3 ranks do not fit: at 1 a socket there is room for 2...",
		"--map-by ppr:2:socket:PE=2":               "cannot give 2 cores to each of 4 ranks on 2 sockets of a, with 4 cores in all; use fewer ranks...",
		"-n 1 --bind-to core:5":                    "cannot give 5 cores to each of 1 rank on a, with 4 cores in all; give each rank fewer...",
	})
}

func TestHostsThatDiffer(t *testing.T) {
	// The daemon of b may use one core of its first socket, and three of its second.
	pool := []Host{
		{Name: "a", Slots: 2, Machine: newMachine(1, 2, 1)},
		{Name: "b", Slots: 4, Machine: newMachine(2, 4, 1).Within(hardware.CPUs{3, 5, 6, 7})},
	}
	expectLayouts(t, pool, map[string]string{
		"--map-by ppr:1:socket":           "a:0-1 b:3 b:5-7",
		"--map-by socket --bind-to core":  "a:0 a:1 b:3 b:5 b:6 b:7",
		"--map-by socket:PE=2":            "a:0-1 b:5-6",
		"--map-by slot:PE=2":              "a:0-1 b:5-6 b:3,7",
		"--map-by slot:PE=3":              "b:5-7",
		"-n 4 --map-by socket:span":       "a:0-1 b:3 b:5-7 a:0-1",
		"--map-by ppr:1:node --cpu-set 1": "a:1 b:5",
		"--map-by ppr:1:socket:PE=2":      "cannot give 2 cores to each of 2 ranks on 2 sockets of b...",
	})
}

func TestBindingBesideOtherJobs(t *testing.T) {
	machine := newMachine(2, 2, 1)
	pool := []Host{{Name: "a", Slots: 4, Machine: machine, Bound: []hardware.CPUs{{0, 1}}}}
	expectLayouts(t, pool, map[string]string{
		"-n 3 --bind-to core":        "a:2 a:3 a:0",
		"-n 2 --map-by socket:PE=1":  "a:2 a:3",
		"-n 1 --map-by ppr:1:socket": "a:2-3",
		"-n 2 --map-by slot:PE=2":    ErrBusy.Error(),
		"--map-by ppr:1:socket:PE=2": ErrBusy.Error(),
		"-n 3 --map-by slot:PE=2":    "3 ranks do not fit...",
		"--map-by ppr:1:socket:PE=3": "cannot give 3 cores...",
	})
	expectLayouts(t, append(pool, Host{Name: "b", Slots: 4, Machine: machine}), map[string]string{"-n 2 --map-by slot:PE=2": "a:2-3 b:0-1"})
}

func TestBindingProperties(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	placed := 0
	for range 3000 {
		pool := make([]Host, 1+random.IntN(3))
		for i := range pool {
			machine := newMachine(1+random.IntN(3), 1+random.IntN(4), 1+random.IntN(2))
			allowed := slices.DeleteFunc(machine.All(), func(cpu int) bool { return cpu > 0 && random.IntN(5) == 0 })
			pool[i] = Host{Name: fmt.Sprint("h", i), Slots: 1 + random.IntN(8), Machine: machine.Within(allowed)}
		}
		line := fmt.Sprintf("-n %d -n %d --map-by %s%s %s %s %s", 1+random.IntN(4), random.IntN(4),
			oneOf("slot", "node", "core", "hwthread", "socket", "numa:span", "ppr:2:socket", "ppr:3:node"), oneOf("", ":PE=1", ":PE=2", ":PE=3:HWTCPUS"),
			oneOf("", "", "--bind-to core", "--bind-to socket", "--bind-to core:2", "--bind-to hwthread:no-overload"),
			oneOf("", "--rank-by node", "--rank-by span", "--rank-by socket", "--rank-by core:fill"), oneOf("", "", "--cpu-set 0,1"))
		req, err := parseRequest(line)
		if err != nil {
			continue
		}
		p, err := Assign(pool, make([]int, len(pool)), req)
		if errors.Is(err, ErrBusy) {
			t.Fatalf("%s waits on idle hosts %v", line, pool)
		} else if err != nil {
			continue
		}
		placed++
		if fault := checkPlacement(pool, req, p); fault != "" {
			t.Fatalf("%s on %v: %s: %v", line, pool, fault, p)
		}
	}
	if placed < 1000 {
		t.Errorf("only %d jobs were placed", placed)
	}
}

func checkPlacement(pool []Host, req Request, p Placement) (fault string) {
	all := slices.Sorted(slices.Values(slices.Concat(p.Ranks...)))
	if size := p.Counts[0] + p.Counts[1]; len(all) != size || len(slices.Compact(all)) != size || all[size-1] != size-1 {
		return "the ranks are not 0 to the size"
	}
	for i, host := range pool {
		cpus, allowed := slices.Concat(p.CPUs[i]...), host.Machine.All()
		switch {
		case !slices.IsSorted(p.Ranks[i]):
			return "a host's ranks are out of order"
		case len(p.CPUs[i]) != len(p.Ranks[i]) && (p.CPUs[i] != nil || req.BindTo != "" || req.PE > 0):
			return "a rank is not bound"
		case slices.ContainsFunc(cpus, func(cpu int) bool { return !slices.Contains(allowed, cpu) }):
			return "a rank has a CPU that the daemon may not use"
		case req.exclusive() && len(slices.Compact(slices.Sorted(slices.Values(cpus)))) != len(cpus):
			return "ranks share a CPU"
		}
		for _, own := range p.CPUs[i] {
			if req.PE > 0 && len(hardware.Group(own, host.Machine.Numbers(req.bindLevel()))) != req.PE {
				return "a rank does not have PE CPUs"
			}
		}
	}
	return ""
}

func TestReport(t *testing.T) {
	pool := []Host{{Name: "a", Slots: 2, Machine: newMachine(2, 2, 2)}, {Name: "idle", Slots: 1, Machine: newMachine(1, 1, 1)}}
	req, _ := parseRequest("-n 1 -n 1 --map-by socket:PE=2")
	req.DisplayMap, req.ReportBindings = true, true
	p, err := Assign(pool, []int{0, 0}, req)
	want := `gompi: a has 2 slots and 2 ranks
  rank 0 of program 0 is bound to socket 0, core 0-1, CPU 0-1,4-5
  rank 1 of program 1 is bound to socket 1, core 2-3, CPU 2-3,6-7
gompi: rank 0 on a is bound to socket 0, core 0-1, CPU 0-1,4-5
gompi: rank 1 on a is bound to socket 1, core 2-3, CPU 2-3,6-7`
	if got := strings.Join(p.Report(pool, req.Policy), "\n"); err != nil || got != want {
		t.Errorf("got %v\n%s", err, got)
	}
}

func FuzzOptions(f *testing.F) {
	f.Add("ppr:2:socket:PE=2,span", "core:fill", "core:2:overload-allowed", "0-3")
	f.Add("pe-list=1,0:ordered", "span", "none", "1")
	f.Add("board:PE=9", "l2cache", "l3cache:if-supported", "0,0")
	pool := []Host{{Name: "a", Slots: 3, Machine: newMachine(2, 2, 2)}, {Name: "b", Slots: 1, Machine: hardware.Machine{}}}
	f.Fuzz(func(t *testing.T, mapping, ranking, binding, cpuSet string) {
		req := Request{Programs: []Program{{Count: 2}, {Count: 1}}}
		_, _, _, _ = req.SetMapping(mapping), req.SetRanking(ranking), req.SetBinding(binding), req.SetCPUSet(cpuSet)
		for _, hosts := range [][]Host{pool, pool[:1]} {
			p, err := Assign(hosts, []int{0, 0}, req)
			if err == nil && len(slices.Concat(p.Ranks...)) != 3 {
				t.Errorf("placed as %v", p)
			}
		}
	})
}

func BenchmarkAssign(b *testing.B) {
	pool := make([]Host, 100)
	for i := range pool {
		pool[i] = Host{Name: fmt.Sprint("n", i), Slots: 128, Machine: newMachine(2, 64, 2)}
	}
	for _, line := range []string{"--map-by slot", "--map-by core", "--map-by socket:PE=2"} {
		req, _ := parseRequest(line)
		b.Run(line, func(b *testing.B) {
			for b.Loop() {
				if _, err := Assign(pool, make([]int, len(pool)), req); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
