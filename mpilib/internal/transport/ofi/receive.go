//go:build linux && cgo

package ofi

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/gompi-hpc/gompi/internal/net/libfabric"
)

type receiving struct {
	unposted []*operation // buffers that have been emptied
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
	case int(e.header.Length) != len(message)-envelopeSize:
		t.fail(l, fmt.Errorf("a frame of %d bytes came in a message of %d", e.header.Length, len(message)))
	case e.sequence != l.received:
		l.keepEarly(message)
	default:
		t.deliver(l, message)
		t.deliverEarly(l)
	}
}

func (t *Transport) deliver(l *link, message []byte) {
	l.received++
	if !t.stopping {
		t.engine.Deliver(l.peer, &envelopeOf(message).header, message[envelopeSize:])
	}
}

// keepEarly copies a frame that has overtaken another. A provider matches messages in order, but may complete them in any.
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
