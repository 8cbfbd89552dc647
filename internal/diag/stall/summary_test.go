package stall

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func native(call string, idle time.Duration) Status {
	return Status{State: &State{Idle: idle, Waited: idle, Activity: Activity{Waits: []Wait{{Call: call, Peer: None, Tag: None, Source: "a.c:1"}}}}}
}

func TestMergeKeepsTheLeastIdleTimeAndTheLongestWait(t *testing.T) {
	const s = time.Second
	got := Merge(Summary{
		{"0-1", native("MPI_Recv", 9*s)}, {"5", native("MPI_Recv", 70*s)}, {"2", native("MPI_Recv", 3*s)},
		{"3", Status{Known: "has exited"}}, {"bad", Status{Known: "has exited"}},
	})
	merged := native("MPI_Recv", 3*s)
	merged.State.Waited = 70 * s
	if diff := cmp.Diff(Summary{{"0-2,5", merged}, {"3", Status{Known: "has exited"}}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestMergingInAnyTreeGivesEachRankItsStatus(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		want, parts := make([]Rank, 1+random.IntN(200)), []Summary{}
		for rank := range want {
			want[rank].Status = native(fmt.Sprint("MPI_", random.IntN(4)), time.Hour)
			parts = append(parts, Summary{{strconv.Itoa(rank), want[rank].Status}})
		}
		for len(parts) > 1 {
			i := 1 + random.IntN(len(parts)-1)
			parts[i] = Merge(append(parts[i], parts[0]...))
			parts = parts[1:]
		}
		got := make([]Rank, len(want))
		parts[0].Fill(got)
		if diff := cmp.Diff(want, got); diff != "" || len(parts[0]) > 4 {
			t.Fatalf("seed %d: %d entries: %s", seed, len(parts[0]), diff)
		}
	}
}

func TestASummaryIsBoundedAndLosesNoRank(t *testing.T) {
	var entries Summary
	for rank := range 3 * maxKinds {
		entries = append(entries, Alike{strconv.Itoa(rank), Status{State: &State{Outside: fmt.Sprint("blocked in read on ", rank)}}})
	}
	merged := Merge(entries)
	if filled := merged.Fill(make([]Rank, len(entries))); len(merged) != maxKinds+1 || len(filled) != len(entries) {
		t.Errorf("%d entries for %d ranks", len(merged), len(filled))
	}
}

func TestWhoIsOddAmongRanksOfAnotherMPI(t *testing.T) {
	alltoall, recv := native("MPI_Alltoall", 0), native("MPI_Recv", 0)
	reads, computes := Status{State: &State{Outside: "blocked in read"}}, Status{State: &State{Outside: "computing in f"}}
	for want, statuses := range map[string][]Status{
		"2":   {alltoall, alltoall, recv},
		"1":   {alltoall, reads},
		"3 4": {alltoall, alltoall, recv, reads, computes},
		"0":   {recv, computes, computes},
		"":    {alltoall, recv},
	} {
		var ranks []Rank
		for rank, status := range statuses {
			ranks = append(ranks, Rank{Rank: rank, Status: status})
		}
		var odd []string
		for _, g := range NewReport("job", ranks).Groups {
			if g.Odd {
				odd = append(odd, g.Ranks)
			}
		}
		if got := strings.Join(odd, " "); got != want {
			t.Errorf("the odd ranks are %q, want %q", got, want)
		}
	}
}
