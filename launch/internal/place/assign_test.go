package place

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAssign(t *testing.T) {
	pool := []Host{{Name: "a", Slots: 2}, {Name: "b", Slots: 3, MaxSlots: 4}}
	count := func(counts ...int) (programs []Program) {
		for _, n := range counts {
			programs = append(programs, Program{Count: n})
		}
		return programs
	}
	onB := []Host{{Name: "b", Slots: 1}}
	for name, test := range map[string]struct {
		req  Request
		used [2]int
		want string
	}{
		"one for each slot":  {req: Request{Programs: count(0)}, want: "[[0 1] [2 3 4]]"},
		"by slot":            {req: Request{Programs: count(3)}, want: "[[0 1] [2]]"},
		"by node":            {req: Request{Programs: count(5), Policy: Policy{ByNode: true}}, want: "[[0 2] [1 3 4]]"},
		"oversubscribed":     {req: Request{Programs: count(9)}, want: "[[0 1 2 3 4] [5 6 7 8]]"},
		"per node":           {req: Request{Programs: count(0), Policy: Policy{PerNode: 3}}, want: "[[0 1 2] [3 4 5]]"},
		"per node, too many": {req: Request{Programs: count(3), Policy: Policy{PerNode: 1}}, want: "3 ranks do not fit: at 1 a node there is room for 2"},
		"several programs":   {req: Request{Programs: count(0, 3)}, want: "[[0 1] [2 3]]"},
		"own hosts":          {req: Request{Programs: []Program{{1, onB}, {3, nil}}}, want: "[[1 2] [0 3]]"},
		"the pool's slots":   {req: Request{Programs: []Program{{0, onB}}}, want: "[[] [0 1 2]]"},
		"max_slots":          {req: Request{Programs: []Program{{5, onB}}}, want: "5 ranks do not fit: the hosts have room for 4"},
		"unknown host":       {req: Request{Programs: []Program{{1, []Host{{Name: "c"}}}}}, want: "host c has no running daemon"},
		"free slots":         {Request{Programs: count(3)}, [2]int{1, 1}, "[[0] [1 2]]"},
		"too few free":       {Request{Programs: count(4)}, [2]int{1, 1}, ErrBusy.Error()},
		"never fits":         {Request{Programs: []Program{{5, onB}}}, [2]int{1, 1}, "5 ranks do not fit"},
	} {
		p, err := Assign(pool, test.used[:], test.req)
		got := fmt.Sprint(p.Ranks)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestAssignProperties(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		pool, used := make([]Host, 1+random.IntN(5)), []int{}
		for i := range pool {
			pool[i] = Host{Name: fmt.Sprint(i), Slots: 1 + random.IntN(4)}
			used = append(used, random.IntN(3)/2*random.IntN(pool[i].Slots+2))
		}
		req, size := Request{Policy: Policy{ByNode: random.IntN(2) == 0}}, 0
		for range 1 + random.IntN(3) {
			req.Programs = append(req.Programs, Program{Count: 1 + random.IntN(6)})
			size += req.Programs[len(req.Programs)-1].Count
		}
		free := 0
		for i, h := range pool {
			free += max(0, h.Slots-used[i])
		}
		p, err := Assign(pool, used, req)
		if mustWait := size > free && slices.Max(used) > 0; mustWait != errors.Is(err, ErrBusy) || !mustWait && err != nil {
			t.Fatalf("%v on %v with %v used: %v", req, pool, used, err)
		} else if mustWait {
			continue
		}
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Ranks...))))
		ok := len(all) == size && all[size-1] == size-1
		for i, ranks := range p.Ranks {
			ok = ok && slices.IsSorted(ranks) && (size > free || len(ranks) <= max(0, pool[i].Slots-used[i]))
		}
		if !ok {
			t.Fatalf("%v on %v with %v used: placed as %v", req, pool, used, p.Ranks)
		}
	}
}
