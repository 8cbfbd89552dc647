package rma

import "github.com/gompi-hpc/gompi/mpilib/internal/sparse"

// A frame whose payload has at most 16 bytes is one cache line in shared memory, and between distant
// cores a second line adds half to a round trip. So both ends remember the start of the last message
// between them that had a run. A message of one run that differs from it in nothing else is sent as
//
//	its operand, if it has the same offset, or else
//	its offset, then its operand
//
// if that makes it so short. No whole message is.
const (
	maxAbridged = 16

	offsetAt  = headerSize
	lengthAt  = offsetAt + 8
	operandAt = headerSize + runSize
)

// A history holds the last message to each peer, or from each.
type history struct {
	last    sparse.Table[precedent] // by peer
	scratch [operandAt + maxAbridged]byte
}

type precedent struct {
	start   [operandAt]byte
	operand int // its length
}

// remember takes each whole message as it leaves or arrives.
func (h *history) remember(peer int, packet []byte) {
	if len(packet) < operandAt {
		return
	}
	p := h.last.Get(peer)
	if p == nil {
		p = new(precedent)
		h.last.Set(peer, p)
	}
	p.start = [operandAt]byte(packet)
	p.operand = len(packet) - operandAt
}

// abridge returns what to send for a message of one run.
func (h *history) abridge(peer int, packet []byte) []byte {
	p, operand := h.last.Get(peer), packet[operandAt:]
	if p == nil || p.operand != len(operand) || len(operand) > maxAbridged {
		return packet
	}
	same := func(from, to int) bool { return string(packet[from:to]) == string(p.start[from:to]) }
	switch {
	case !same(0, offsetAt) || !same(lengthAt, operandAt):
		return packet
	case same(offsetAt, lengthAt):
		return operand
	case lengthAt-offsetAt+len(operand) > maxAbridged:
		return packet
	}
	return append(append(h.scratch[:0], packet[offsetAt:lengthAt]...), operand...)
}

// restore undoes abridge, and remembers the message. It returns nil if abridge cannot have made the payload.
func (h *history) restore(peer int, payload []byte) []byte {
	if len(payload) > maxAbridged {
		h.remember(peer, payload)
		return payload
	}
	p := h.last.Get(peer)
	if p == nil {
		return nil
	}
	switch len(payload) - p.operand {
	case 0:
	case lengthAt - offsetAt:
		payload = payload[copy(p.start[offsetAt:lengthAt], payload):]
	default:
		return nil
	}
	return append(append(h.scratch[:0], p.start[:]...), payload...)
}
