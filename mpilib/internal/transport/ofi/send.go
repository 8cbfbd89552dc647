//go:build linux && cgo

package ofi

import (
	"errors"
	"fmt"

	"github.com/gompi-hpc/gompi/internal/net/libfabric"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const (
	// Up to this length, the provider's own copy costs less than a completion.
	maxInject = 512
	// buffersPerLink keeps a slow peer from taking them all.
	buffersPerLink = blockBuffers / 2
)

type sending struct {
	spare      []*operation
	starved    bool   // a frame found none, and none has come back since
	wasStarved bool   // that was so at the last check too
	refused    bool   // a frame has been refused since the last Poll began
	injected   []byte // where such a message is put together
}

// Send implements [transport.Transport].
func (t *Transport) Send(peer int, h *transport.Header, payload []byte, _ bool) transport.Result {
	l := t.links.Get(peer)
	if l == nil || !l.usable() {
		return transport.Refused
	}
	l.tried = true
	t.noteActivity()
	err := t.sendSegments(l, h, payload)
	switch {
	case err == nil:
		return transport.Taken
	case errors.Is(err, libfabric.ErrAgain):
		t.refused = true
	default:
		t.fail(l, errSend(err))
	}
	if l.partial > 0 {
		return transport.Partial
	}
	return transport.Refused
}

func (t *Transport) sendSegments(l *link, h *transport.Header, payload []byte) error {
	for {
		end := min(l.partial+maxSegment, len(payload))
		if err := t.send(l, h, payload[l.partial:end]); err != nil {
			return err
		}
		l.sent++
		if end == len(payload) {
			l.partial = 0
			return nil
		}
		l.partial = end
	}
}

func errSend(cause error) error { return fmt.Errorf("libfabric could not send to it: %w", cause) }

func (t *Transport) send(l *link, h *transport.Header, segment []byte) error {
	length := envelopeSize + len(segment)
	if length <= min(maxInject, t.endpoint.MaxInject) {
		return t.endpoint.Inject(t.fill(t.injected[:length], l, h, segment), l.address)
	}
	if l.buffers == buffersPerLink {
		return libfabric.ErrAgain
	}
	op := t.spareBuffer()
	if op == nil {
		return libfabric.ErrAgain
	}
	if err := t.endpoint.Send(t.fill(op.buffer[:length], l, h, segment), op.registration, l.address, op.context); err != nil {
		return err
	}
	t.spare = t.spare[:len(t.spare)-1]
	op.link = l
	l.buffers++
	return nil
}

func (t *Transport) fill(message []byte, l *link, h *transport.Header, segment []byte) []byte {
	*envelopeOf(message) = envelope{token: l.token, source: uint32(t.config.Self.Rank), sequence: l.sent, header: *h}
	copy(message[envelopeSize:], segment)
	return message
}

func (t *Transport) onSent(op *operation, err error) {
	l := op.link
	op.link = nil
	l.buffers--
	t.returnBuffer(op)
	if err != nil {
		t.fail(l, errSend(err))
	}
}

// spareBuffer returns the last of them, or nil. The caller removes it once the provider has taken it.
func (t *Transport) spareBuffer() *operation {
	if len(t.spare) == 0 {
		t.starved = true
		return nil
	}
	return t.spare[len(t.spare)-1]
}

func (t *Transport) returnBuffer(op *operation) {
	t.spare = append(t.spare, op)
	t.starved, t.wasStarved = false, false
}

// relieveStarvation adds buffers while all are held for peers that are stopped or dead.
func (t *Transport) relieveStarvation() {
	if !t.wasStarved {
		t.wasStarved = t.starved
		return
	}
	t.starved, t.wasStarved = false, false
	if more, err := t.newBlock(sendBuffer); err == nil { // otherwise the next frame asks again
		t.spare = append(t.spare, more...)
	}
}
