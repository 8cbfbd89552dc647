package engine

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// TestTranscripts replays the files in testdata, in which rank 0 sends to rank 1. A line
// is a command, and the indented lines after it are the requests that it ends.
//
//	send NAME TAG BYTES [OPTION...]    an option is sync, collective, service, int64 or float64
//	recv NAME TAG BYTES [OPTION...]    TAG may be any, and an option anysource
//	probe NAME TAG, claim NAME TAG     a claim is a matched probe
//	receive NAME BYTES                 receives what a claim holds
//	cancel NAME, trycancel NAME, retract NAME
//	close, free                        rank 1 calls Free, with DeferFree for free
//	move                               lets every frame through; until then none leaves
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for want := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			if got := replay(want); got != want {
				t.Errorf("%s: got\n%s\nwant\n%s", file, got, want)
			}
		}
	}
}

// replay runs one paragraph on a new pair of ranks, and returns it with what happened.
func replay(paragraph string) string {
	s := &script{pair: newPair()}
	for line := range strings.SplitSeq(paragraph, "\n") {
		if strings.HasPrefix(line, " ") {
			continue
		}
		s.lines = append(s.lines, line)
		if !strings.HasPrefix(line, "#") {
			s.run(append(strings.Fields(line), "", "", ""))
			s.report()
		}
	}
	return strings.Join(s.lines, "\n")
}

type script struct {
	*pair
	operations []*operation
	lines      []string
	closed     bool
}

type operation struct {
	*Request
	name     string // one letter, with which a send fills its buffer
	buffer   datatype.Buffer
	reported bool
}

func (s *script) say(format string, args ...any) {
	s.lines = append(s.lines, "  "+fmt.Sprintf(format, args...))
}

func (s *script) run(words []string) {
	receiver := s.comms[1]
	var named *operation
	for _, o := range s.operations {
		if o.name == words[1] {
			named = o
		}
	}
	switch words[0] {
	case "move":
		s.drain()
		s.wires[0].room, s.wires[1].room = 0, 0
	case "receive":
		size, _ := strconv.Atoi(words[2])
		named.buffer.Bytes, named.reported = make([]byte, size), false
		named.Receive(named.buffer)
	case "cancel":
		named.Cancel(context.Canceled)
	case "trycancel":
		if !named.TryCancel(context.Canceled) {
			s.say("too late")
		}
	case "retract":
		named.Retract()
	case "close", "free":
		receiver.DeferFree(words[0] == "free")
		receiver.Free()
	default:
		s.post(words)
	}
	receiver.e.settle()
}

func (s *script) post(words []string) {
	tag, err := strconv.Atoi(words[2])
	if err != nil {
		tag = AnyTag
	}
	size, _ := strconv.Atoi(words[3])
	o := &operation{name: words[1], buffer: datatype.Buffer{Bytes: make([]byte, size)}}
	var lane Lane
	var mode Mode
	from := 0
	for _, option := range words[4:] {
		switch option {
		case "sync":
			mode = Sync
		case "collective":
			lane = Collective
		case "service":
			lane = Service
		case "anysource":
			from = AnySource
		case "int64":
			o.buffer.Type, _ = datatype.TypeOf[int64]()
		case "float64":
			o.buffer.Type, _ = datatype.TypeOf[float64]()
		}
	}
	switch words[0] {
	case "send":
		o.buffer.Bytes = bytes.Repeat([]byte(o.name), size)
		o.Request = s.comms[0].PostSend(lane, &o.buffer, 1, tag, 0, mode)
	case "recv":
		o.Request = s.comms[1].PostRecv(lane, &o.buffer, from, tag)
	case "probe":
		o.Request = s.comms[1].PostProbe(lane, from, tag)
	case "claim":
		o.Request = s.comms[1].PostClaim(lane, from, tag)
	default:
		panic("unknown command " + words[0])
	}
	s.operations = append(s.operations, o)
}

func (s *script) report() {
	for _, o := range s.operations {
		if o.Done() && !o.reported {
			o.reported = true
			s.say("%s %s", o.name, o.outcome())
		}
	}
	if s.comms[1].closed && !s.closed {
		s.closed = true
		s.say("closed")
	}
}

func (o *operation) outcome() string {
	var parts []string
	stored := bytes.TrimRight(o.buffer.Bytes, "\x00")
	switch {
	case o.sending && o.Err == nil:
		return "is sent"
	case o.sending:
	case len(stored) != o.Stored || len(stored) > 0 && bytes.Count(stored, stored[:1]) != o.Stored:
		parts = append(parts, "has a spoilt buffer")
	case len(stored) > 0:
		parts = append(parts, fmt.Sprintf("gets %d bytes of %c", o.Stored, stored[0]))
	case o.Err == nil:
		parts = append(parts, fmt.Sprintf("finds %d bytes with tag %d", o.Status.Bytes, o.Status.Tag))
	}
	if o.Err != nil {
		reason, _, _ := strings.Cut(o.Err.Error(), ":")
		parts = append(parts, "fails: "+reason)
	}
	return strings.Join(parts, ", and ")
}
