package profile

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

const ms = time.Millisecond

func TestOverlappingCallsCountOnceAsLibraryTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRecorder(true)
		origin := time.Now()
		time.Sleep(ms)
		send := r.Begin("Send", 8)
		time.Sleep(2 * ms)
		recv := r.Begin("Recv", 0)
		time.Sleep(4 * ms)
		send.End()
		time.Sleep(8 * ms)
		recv.EndBytes(5)
		time.Sleep(16 * ms)
		r.Begin("Send", 2).End()

		want := Snapshot{
			Origin: origin, Wall: 31 * ms, Inside: 14 * ms,
			Calls:  []Call{{"Send", 2, 10, 6 * ms}, {"Recv", 1, 5, 12 * ms}},
			Events: []Event{{ms, 6 * ms, 8, 0}, {3 * ms, 12 * ms, 5, 1}, {31 * ms, 0, 2, 0}},
		}
		if diff := cmp.Diff(want, r.Snapshot()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestALoopOfPollsIsLibraryTimeAndOneEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const us = time.Microsecond
		r := NewRecorder(true)
		origin := time.Now()
		poll := func(name string, gap time.Duration) {
			time.Sleep(gap)
			span := r.BeginPoll(name)
			time.Sleep(us)
			span.End()
		}
		poll("Ready", ms)
		for range 10 { // waiting
			poll("Iprobe", us)
			poll("Ready", us)
		}
		r.Begin("Wait", 0).End()
		poll("Ready", us) // what follows another call is no loop
		for range 3 {     // working
			poll("Ready", 2*us)
		}
		poll("Iprobe", ms)
		for range 5 {
			poll("Iprobe", us)
		}

		want := Snapshot{
			Origin: origin, Wall: 2*ms + 63*us, Inside: 56 * us,
			Calls:  []Call{{"Ready", 15, 0, 25 * us}, {"Iprobe", 16, 0, 31 * us}, {"Wait", 1, 0, 0}},
			Events: []Event{{ms, 41 * us, 0, 0}, {ms + 41*us, 0, 0, 2}, {2*ms + 52*us, 11 * us, 0, 1}},
		}
		if diff := cmp.Diff(want, r.Snapshot()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestFullTraceStillTotals(t *testing.T) {
	r := NewRecorder(true)
	r.events = make([]Event, MaxEvents-1)
	for range 3 {
		r.Begin("Send", 1).End()
	}
	if s := r.Snapshot(); len(s.Events) != MaxEvents || s.Dropped != 2 || s.Calls[0].Count != 3 {
		t.Errorf("%d events, %d dropped, calls %v", len(s.Events), s.Dropped, s.Calls)
	}
}

func TestSummary(t *testing.T) {
	var s Summary
	s.Add(0, Snapshot{Host: "n1", Wall: 2000 * ms, Inside: 1500 * ms, Calls: []Call{{"Barrier", 2, 0, 1500 * ms}}})
	s.Add(1, Snapshot{Host: "n2", Wall: 2000 * ms, Inside: 500 * ms, Calls: []Call{{"Barrier", 2, 0, 100 * ms}, {"Send", 3, 3 << 20, 400 * ms}}})
	const want = `gompi: profile of 2 ranks over 2.00s: 50% in the library; compute imbalance 1.50 (rank 1 on n2)

  call     ranks  count  bytes   min      mean     max      on rank  imbalance
  Barrier  2      4      0B      100.0ms  800.0ms  1.50s    0        1.88
  Send     1      3      3.0MiB  400.0ms  400.0ms  400.0ms  1        1.00

  rank  node  compute  library  count  bytes   most time in
  0     n1    500.0ms  1.50s    2      0B      Barrier
  1     n2    1.50s    500.0ms  5      3.0MiB  Send
`
	if diff := cmp.Diff(want, s.String()); diff != "" {
		t.Error(diff)
	}
}

func TestLargeJobListsTheExtremes(t *testing.T) {
	var s Summary
	for rank := range 1000 {
		s.Add(rank, Snapshot{Host: "n", Wall: time.Duration((rank+500)%1000) * ms})
	}
	text := s.String()
	for row, want := range map[string]bool{"\n  499 ": true, "\n  500 ": true, "\n  0 ": false, "and 968 ranks": true} {
		if strings.Contains(text, row) != want {
			t.Errorf("has %q: want %t in\n%s", row, want, text)
		}
	}
}

func TestTrace(t *testing.T) {
	origin := time.Unix(1000, 0)
	var out bytes.Buffer
	w := NewTraceWriter(&out, origin)
	w.Add(3, Snapshot{
		Host: "n\"1\n", Origin: origin.Add(ms), Calls: []Call{{Name: "Send"}, {Name: "Recv"}},
		Events: []Event{{0, 2 * ms, 8, 0}, {ms, 2 * ms, 4, 1}, {3 * ms, ms, 1, 0}},
	})
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	type args struct {
		Name  string
		Bytes int
	}
	type event struct {
		Ph, Name string
		Pid, Tid int
		Ts, Dur  float64
		Args     args
	}
	var got struct{ TraceEvents []event }
	if err := json.Unmarshal(out.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	want := []event{
		{"M", "process_name", 3, 0, 0, 0, args{Name: "rank 3 on n\"1\n"}},
		{"M", "process_sort_index", 3, 0, 0, 0, args{}},
		{"X", "Send", 3, 0, 1000, 2000, args{Bytes: 8}},
		{"X", "Recv", 3, 1, 2000, 2000, args{Bytes: 4}},
		{"X", "Send", 3, 0, 4000, 1000, args{Bytes: 1}},
	}
	if diff := cmp.Diff(want, got.TraceEvents); diff != "" {
		t.Error(diff)
	}
}

func TestTraceReportsFullDisk(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = full.Close() }()
	if err := NewTraceWriter(full, time.Now()).Close(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v, want ENOSPC", err)
	}
}

func BenchmarkCall(b *testing.B) {
	r := NewRecorder(false)
	for b.Loop() {
		r.Begin("Allreduce", 8).End()
	}
}
