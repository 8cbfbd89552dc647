//go:build linux && cgo

package ofi

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/internal/net/libfabric"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

type receiving struct {
	unposted   []*operation // buffers that have been emptied
	spareWhole []byte       // for the next link that has segments to join
}

// postReceives gives those back to the provider. Poll leaves that to the next Poll, so that a reply need not wait for it.
func (t *Transport) postReceives() error {
	for n := len(t.unposted); n > 0; n-- {
		op := t.unposted[n-1]
		err := t.endpoint.Receive(op.buffer, op.registration, op.context)
		if errors.Is(err, libfabric.ErrAgain) {
			return nil
		}
		if err != nil {
			return err
		}
		t.unposted = t.unposted[:n-1]
	}
	return nil
}

// onMessage drops what lacks this rank's token. Anybody on the fabric can send to the endpoint.
func (t *Transport) onMessage(message []byte) {
	if len(message) < envelopeSize || envelopeOf(message).token != t.token {
		return
	}
	e := envelopeOf(message)
	l := t.links.Get(int(e.source))
	switch {
	case l == nil:
	case e.sequence != l.received:
		l.keepEarly(message)
	default:
		t.deliver(l, message)
		t.deliverEarly(l)
	}
}

func (t *Transport) deliver(l *link, message []byte) {
	h, segment := &envelopeOf(message).header, message[envelopeSize:]
	length, offset := int(h.Length), l.arrived
	if h.Length > uint32(maxPayload) || len(segment) != min(length-offset, maxSegment) {
		t.fail(l, fmt.Errorf("a frame of %d bytes came in a message of %d", h.Length, len(message)))
		return
	}
	l.received++
	l.arrived += len(segment)
	if l.arrived == length {
		l.arrived = 0
	}
	switch {
	case t.stopping:
	case len(segment) == length:
		t.engine.Deliver(l.peer, h, segment)
	case h.Kind == transport.Data:
		h.Stamp += uint64(offset)
		h.Length = uint32(len(segment))
		t.engine.Deliver(l.peer, h, segment)
	default:
		t.join(l, h, segment)
	}
}

// join collects the segments of a frame that must be delivered whole.
func (t *Transport) join(l *link, h *transport.Header, segment []byte) {
	if l.whole == nil {
		l.whole, t.spareWhole = slices.Grow(t.spareWhole, maxPayload), nil
	}
	l.whole = append(l.whole, segment...)
	if l.arrived == 0 {
		t.engine.Deliver(l.peer, h, l.whole)
		l.whole, t.spareWhole = nil, l.whole[:0]
	}
}

// keepEarly copies a message that has overtaken another. A provider matches messages in order, but may complete them in any.
func (l *link) keepEarly(message []byte) {
	if l.early == nil {
		l.early = map[uint32][]byte{}
	}
	l.early[envelopeOf(message).sequence] = bytes.Clone(message)
}

func (t *Transport) deliverEarly(l *link) {
	for len(l.early) > 0 {
		message, found := l.early[l.received]
		if !found {
			return
		}
		delete(l.early, l.received)
		t.deliver(l, message)
	}
}
