package tcp

import (
	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/socket"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const (
	// A payload up to copyLimit is copied behind its header: one plain write beats a gathered one.
	copyLimit = 16 << 10
	// In a burst, a copy that saves a write pays up to burstCopyLimit.
	burstCopyLimit = 64 << 10
	// holdLimit is how much may be held back for one write.
	holdLimit = 128 << 10
)

// Send implements [transport.Transport].
func (t *Transport) Send(peer int, h *transport.Header, payload []byte, more bool) transport.Result {
	l := t.links[peer]
	if l.broken != nil {
		return transport.Refused
	}
	if h.Kind == transport.Accept {
		l.expectsData = true
	}
	if l.partial > 0 || len(payload) > copyLimit && (!more || len(payload) > burstCopyLimit) {
		return t.sendDirect(l, h, payload)
	}
	if len(l.out) >= holdLimit {
		return transport.Refused // until Poll has flushed it
	}
	if l.out == nil {
		l.out = t.takeBuffer()
	}
	l.out = append(append(l.out, h.Bytes()[:]...), payload...)
	// A sleeper would not wake to flush what is held.
	if hold := more && !t.armed && len(l.out) < holdLimit; !hold && !l.blocked {
		t.flush(l)
	}
	if l.out != nil && !l.listed {
		l.listed = true
		t.held = append(t.held, l)
	}
	return transport.Taken
}

// sendDirect writes a frame from the caller's memory, behind whatever is held.
func (t *Transport) sendDirect(l *link, h *transport.Header, payload []byte) transport.Result {
	if !l.blocked {
		inHeader := min(l.partial, transport.HeaderSize)
		t.gather.header = *h
		n, errno := t.gather.send(l.fd, l.out[l.flushed:], t.gather.header.Bytes()[inHeader:], payload[l.partial-inHeader:])
		l.partial += t.consumeHeld(l, n)
		if l.partial == transport.HeaderSize+len(payload) {
			l.partial = 0
			return transport.Taken
		}
		t.stalled(l, errno)
	}
	if l.partial > 0 {
		return transport.Partial
	}
	return transport.Refused
}

// flush writes what is held, and reports whether any of it went.
func (t *Transport) flush(l *link) bool {
	n, errno := socket.Send(l.fd, l.out[l.flushed:])
	if t.consumeHeld(l, n); l.out != nil {
		t.stalled(l, errno)
	}
	return n > 0
}

// consumeHeld counts n written bytes against what is held, and returns those beyond it.
func (t *Transport) consumeHeld(l *link, n int) (beyond int) {
	l.flushed += n
	if beyond = l.flushed - len(l.out); beyond < 0 {
		return 0
	}
	l.flushed = 0
	t.returnBuffer(&l.out)
	return beyond
}

// stalled follows a short write. No more are tried until Poll hears that there is room.
func (t *Transport) stalled(l *link, errno unix.Errno) {
	if errno != 0 && errno != unix.EAGAIN && errno != unix.EINTR {
		// What the peer sent first can still be read; the read that finds the end reports this.
		l.broken = errno
		_ = unix.Shutdown(l.fd, unix.SHUT_RDWR)
		return
	}
	l.blocked = true
	if l != t.hot {
		t.watch(l)
	}
}

func (t *Transport) flushHeld() (moved bool) {
	kept := t.held[:0]
	for _, l := range t.held {
		if l.out != nil && !l.blocked && l.broken == nil {
			moved = t.flush(l) || moved
		}
		if l.listed = l.out != nil && l.broken == nil; l.listed {
			kept = append(kept, l)
		}
	}
	t.held = kept
	return moved
}
