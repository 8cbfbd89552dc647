package head

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// startHead serves nodes whose servers read everything and say nothing.
func startHead(t *testing.T, job Job) *Head {
	h, err := New(Config{Job: job, Environ: []string{"GOMPI_CONF=/dev/null"}})
	if err != nil {
		t.Fatal(err)
	}
	var relays []link.Relay
	for range job.Nodes {
		ours, theirs := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, theirs) }()
		relays = append(relays, ours)
	}
	h.ServeRelays(relays)
	t.Cleanup(func() {
		h.Cancel()
		h.Close()
	})
	return h
}

// No message may crash the head, though only holders of the token can send one.
func FuzzHeadMessage(f *testing.F) {
	for _, m := range []*wire.Message{
		{Body: &wire.Message_Fault{Fault: &wire.Fault{Ranks: "1-2", Waiters: "0", Text: "died"}}},
		{Body: &wire.Message_Ending{Ending: &wire.Ending{Ranks: "9", How: wire.Ending_FAILED}}},
		{Body: &wire.Message_Fetch{Fetch: &wire.Fetch{}}},
		{Body: &wire.Message_Library{Library: &wire.Library{Proc: &wire.Proc{Job: 7}}}},
		{Body: &wire.Message_SlowFence{SlowFence: &wire.SlowFence{Members: []*wire.Members{{Job: 3}}}}},
		{Body: &wire.Message_Locate{Locate: &wire.Locate{Node: 1 << 31}}},
	} {
		f.Add(must(wire.Encode(m)))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		m := new(wire.Message)
		err := wire.Format.Read(bufio.NewReader(bytes.NewReader(frame)), m)
		if err != nil || m.GetSpawn() != nil {
			return
		}
		h := startHead(t, Job{Name: "test.1", Nodes: []string{"n1", "n2"}, Ranks: [][]int{{0, 1}, {2, 3}}})
		h.mu.Do(func() {
			h.fromNode(h.nodes[0], m, func(*wire.Reply) {})
			h.judge.Conclude() // which words any fault
			for _, n := range h.nodes {
				n.link.Abort() // so that the head does not wait for them to terminate
			}
		})
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
