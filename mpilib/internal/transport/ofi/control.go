//go:build linux && cgo

package ofi

import (
	"bytes"
	"fmt"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// The kinds of frame on a link's TCP connection. docs/internals/fabric.md gives their fields.
const (
	kindWelcome transport.Kind = 101 // the sender's token, node, guard and address
	kindQuery   transport.Kind = 102 // asks for a report
	kindReport  transport.Kind = 103 // how many messages have come over the fabric
	kindBroken  transport.Kind = 104 // the sender has given the link up
)

// controlEngine is the transport as its TCP connections see it.
type controlEngine Transport

// Attach implements [transport.Engine].
func (c *controlEngine) Attach(_ transport.Transport, id procid.ID, install func(peer int)) bool {
	t := (*Transport)(c)
	return id.Job == t.config.Self.Job && t.engine.Attach(t, id, func(peer int) {
		install(peer)
		t.addLink(peer)
	})
}

func (t *Transport) addLink(peer int) {
	l := &link{peer: peer}
	t.links.Set(peer, l)
	t.linked++
	t.unwelcomed++
	if t.endpoint == nil {
		t.fail(l, errClosed)
		return
	}
	welcome := t.appendGuardName([]byte(t.endpoint.Format+"\n"+t.config.Host+"\n"), peer)
	t.tell(l, kindWelcome, t.token, append(welcome, t.endpoint.Name...))
}

// tell reports whether the frame was taken. So few are sent that only a broken connection refuses one.
func (t *Transport) tell(l *link, kind transport.Kind, stamp uint64, payload []byte) bool {
	h := transport.Header{Kind: kind, Stamp: stamp, Length: uint32(len(payload))}
	return t.control.Send(l.peer, &h, payload, false) == transport.Taken
}

// Deliver implements [transport.Engine].
func (c *controlEngine) Deliver(peer int, h *transport.Header, payload []byte) {
	t := (*Transport)(c)
	l := t.links.Get(peer)
	switch {
	case l == nil || l.failure != nil:
	case h.Kind == kindWelcome && !l.welcomed:
		t.onWelcome(l, h.Stamp, payload)
	case h.Kind == kindQuery:
		t.answers = append(t.answers, l) // nothing can be sent from here
	case h.Kind == kindReport:
		t.onReport(l, uint32(h.Stamp))
	case h.Kind == kindBroken:
		t.fail(l, fmt.Errorf("it gave up its link to this rank, and says of this rank: %.500s", payload))
	default:
		t.fail(l, fmt.Errorf("it sent a control frame of kind %d", h.Kind))
	}
}

func (t *Transport) onWelcome(l *link, token uint64, payload []byte) {
	format, rest, _ := bytes.Cut(payload, []byte("\n"))
	host, rest, _ := bytes.Cut(rest, []byte("\n"))
	if string(format) != t.endpoint.Format || len(rest) < guardNameSize {
		t.fail(l, fmt.Errorf("it uses libfabric's provider %.200s, and this rank %s; set FI_PROVIDER to one that both nodes have", format, t.endpoint.Format))
		return
	}
	l.host, l.guard = string(host), decodeGuardName(rest)
	var err error
	l.address, err = t.endpoint.Insert(rest[guardNameSize:])
	if err != nil {
		t.fail(l, fmt.Errorf("libfabric refuses its address: %w", err))
		return
	}
	l.token, l.welcomed = token, true
	t.unwelcomed--
}

func (t *Transport) pollControl() bool {
	moved := t.control.Poll()
	for _, l := range t.answers {
		t.tell(l, kindReport, uint64(l.received), nil)
	}
	t.answers = t.answers[:0]
	return moved
}

// ExpectsData implements [transport.Engine].
func (*controlEngine) ExpectsData(int) bool { return false }

// ExpectsMessage implements [transport.Engine].
func (*controlEngine) ExpectsMessage() bool { return false }

// Place implements [transport.Engine].
func (*controlEngine) Place(int, *transport.Header) []byte { return nil }

// Lost implements [transport.Engine].
func (c *controlEngine) Lost(peer int, cause error) {
	t := (*Transport)(c)
	if l := t.links.Get(peer); l != nil {
		t.fail(l, cause)
	}
}
