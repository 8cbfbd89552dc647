package engine

import "github.com/gompi-hpc/gompi/mpilib/internal/transport"

// TrySendActive is SendActive for a message that can be written at once to a live peer's
// direct link. For any other it does nothing, and returns false.
func (e *Engine) TrySendActive(peer int, topic Topic, payload []byte) bool {
	p := e.known(peer)
	if p == nil || p.direct == nil || p.err != nil || p.queue.head != nil {
		return false
	}
	e.recall(p)
	e.header = transport.Header{Kind: kindEager, Lane: uint8(activeLane), Tag: int32(topic), Length: uint32(len(payload))}
	return p.direct.Send(p.index, &e.header, payload, false) == transport.Taken
}
