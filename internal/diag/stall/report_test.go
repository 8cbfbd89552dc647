package stall

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// world puts two ranks on each node. A nil state is a rank that does not answer.
func world(states ...*State) []Rank {
	ranks := make([]Rank, len(states))
	for i, s := range states {
		ranks[i] = Rank{Rank: i, Host: fmt.Sprint("n", i/2+1), Status: Status{Answers: true, State: s}}
	}
	return ranks
}

func blocked(waits ...Wait) *State {
	return &State{Activity: Activity{Waits: waits}, Idle: time.Minute}
}

func recv(from, tag int) Wait {
	return Wait{Call: "Recv", Comm: "world", CommID: 1, Peer: from, Tag: tag, Source: "main.go:20"}
}

var alltoall = Wait{Call: "Alltoall", Comm: "world", CommID: 1, Peer: None, Tag: None, Members: "0-3", Source: "main.go:31"}

func TestReportText(t *testing.T) {
	all := blocked(alltoall)
	for name, c := range map[string]struct {
		ranks []Rank
		want  string
	}{
		"one rank took another branch": {world(all, all, all, blocked(recv(0, 7))), `
  ranks 0-2 on n[1-2]: waiting in Alltoall on world, at main.go:31; not entered by rank 3
  rank 3 on n2: waiting in Recv on world from rank 0, tag 7, at main.go:20
  wait cycle: rank 0 -> rank 3 -> rank 0
  odd one out: rank 3 on n2`},
		"the awaited ranks are odd even as a majority": {
			world(blocked(recv(1, Any)), &State{Idle: time.Hour, Source: "io.go:9"}, &State{Idle: time.Hour, Source: "io.go:9"}), `
  ranks 1-2 on n[1-2]: outside MPI, at io.go:9
  rank 0 on n1: waiting in Recv on world from rank 1, tag any, at main.go:20
  odd one out: ranks 1-2 on n[1-2]`},
		"a ring is one group": {world(blocked(recv(3, 0)), blocked(recv(0, 0)), blocked(recv(1, 0)), blocked(recv(2, 0))), `
  ranks 0-3 on n[1-2]: waiting in Recv on world from rank-1, tag 0, at main.go:20
  wait cycle: rank 0 -> rank 3 -> rank 2 -> rank 1 -> rank 0`},
		"stopped and finished ranks": {world(all, all, nil, &State{Activity: Activity{Finished: true}, Idle: time.Hour}), `
  ranks 0-1 on n1: waiting in Alltoall on world, at main.go:31; not entered by ranks 2-3
  rank 2 on n2: not answering; perhaps stopped, or in a debugger
  rank 3 on n2: finished
  odd one out: rank 2 on n2, rank 3 on n2`},
		"a name cannot forge a line": {world(blocked(Wait{Call: "Send", Comm: "x\ngompi: y", Sending: true, Peer: 9, Tag: 1})), `
  rank 0 on n1: waiting in Send on x?gompi: y to rank 9, tag 1`},
	} {
		want := "step 4.0 has made no progress for 1m0s; outcome" + c.want
		if got := NewReport("step 4.0", c.ranks).alarmText("outcome"); got != want {
			t.Errorf("%s:\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestALargeJobGivesAShortReport(t *testing.T) {
	states := make([]*State, 100_000)
	for rank := range states {
		states[rank] = blocked(recv((rank+1)%len(states), rank%50))
	}
	states[777].Waits[0].Call = "Probe"
	text := NewReport("step 4.0", world(states...)).alarmText("outcome")
	for _, want := range []string{"rank 777 on n389: waiting in Probe", "and 38 more groups", "rank 7 -> 99992 more -> rank 0", "odd one out: rank 777"} {
		if !strings.Contains(text, want) || len(text) > 8<<10 {
			t.Fatalf("want %q in at most 8 KiB, got\n%.9000s", want, text)
		}
	}
}

func TestFormat1(t *testing.T) {
	stack := func(line string) []Stack { return []Stack{{Goroutines: 1, Frames: []Frame{{"main.solve", line}}}} }
	all, odd := blocked(alltoall), blocked(recv(0, 7))
	all.Stacks, odd.Stacks = stack("main.go:31"), stack("main.go:20")
	data, err := os.ReadFile("testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	var saved Report
	if err := json.Unmarshal(data, &saved); err != nil {
		t.Fatal(err)
	}
	if got := NewReport("step 4.0", world(all, all, all, odd)); !reflect.DeepEqual(got, saved) {
		t.Errorf("got  %#v\nwant %#v", got, saved)
	}
}

func FuzzAnswer(f *testing.F) {
	seed, _ := json.Marshal(answer{1, blocked(alltoall, recv(1, 2))})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, payload []byte) {
		var a answer
		if json.Unmarshal(payload, &a) != nil {
			return
		}
		for _, line := range strings.Split(NewReport("j", world(a.State, a.State, a.State)).String(), "\n")[1:] {
			if !strings.HasPrefix(line, "  ") {
				t.Errorf("a rank made the line %q", line)
			}
		}
	})
}
