package tcp

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const (
	// A payload up to copyLimit is copied behind its header: one plain write beats a gathered one.
	copyLimit = 16 << 10
	// In a burst, a copy that saves a write, and needs the timer, pays up to burstCopyLimit.
	burstCopyLimit = 32 << 10
	// holdLimit is how much may be held back for one write.
	holdLimit = 128 << 10
	// longestUnpaced was measured: under BBR a write of 128 KiB takes up to three times as long.
	longestUnpaced = 112 << 10
	// burstGap is how soon after a write the next frame must come to start a burst.
	burstGap = 10 * time.Microsecond
)

// Send implements [transport.Transport].
func (t *Transport) Send(peer int, h *transport.Header, payload []byte, more bool) transport.Result {
	l := t.links.Get(peer)
	if l == nil || l.broken != nil {
		return transport.Refused
	}
	t.expectTraffic()
	t.flushOverdue()
	hold := more && t.inBurst(l)
	t.flusher.lock()
	result := t.send(l, h, payload, hold)
	t.flusher.unlock()
	t.flushOverdue() // the flusher may have found the lock taken
	if more && l.out == nil {
		l.wroteAt = t.clock()
		l.wroteIn = t.polls
	}
	return result
}

// inBurst reports whether a frame for l follows closely on another, with no Poll between them.
func (t *Transport) inBurst(l *link) bool {
	if t.armed {
		return false // a sleeper would not wake for what the flusher fails to write
	}
	follows := l.out != nil || l.wroteIn == t.polls && t.clock()-l.wroteAt < burstGap
	return follows && t.flusherRuns()
}

func (t *Transport) send(l *link, h *transport.Header, payload []byte, hold bool) transport.Result {
	if l.partial > 0 || len(payload) > copyLimit && (!hold || len(payload) > burstCopyLimit) {
		return t.sendDirect(l, h, payload)
	}
	if l.out == nil {
		l.out = t.outputs.get()
	}
	out := l.out
	if len(out.bytes) >= holdLimit {
		return transport.Refused // until Poll has flushed it
	}
	out.bytes = append(append(out.bytes, h.Bytes()[:]...), payload...)
	switch {
	case l.blocked:
	case hold && len(out.bytes) < holdLimit:
		t.flusher.set()
	default:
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
	t.gather.header = *h
	for !l.blocked && l.broken == nil {
		inHeader := min(l.partial, transport.HeaderSize)
		from := l.partial - inHeader
		end := min(from+l.longestWrite, len(payload))
		n, errno := t.gather.send(l.fd, l.out.unsent(), t.gather.header.Bytes()[inHeader:], payload[from:end])
		l.partial += t.consumeHeld(l, n)
		if l.partial == transport.HeaderSize+len(payload) {
			l.partial = 0
			return transport.Taken
		}
		if l.partial < transport.HeaderSize+end {
			t.stalled(l, errno)
		}
	}
	if l.partial > 0 {
		return transport.Partial
	}
	return transport.Refused
}

// longestWrite returns how much payload to give a socket at once. BBR paces a long write with a timer,
// whose interrupts then take 40% of the sender's time. Under CUBIC long writes are the faster.
func longestWrite(fd int) int {
	algorithm, _ := unix.GetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION) // either length is right
	if algorithm == "bbr" {
		return longestUnpaced
	}
	return transport.MaxData
}

// flush writes what is held, and reports whether any of it went.
func (t *Transport) flush(l *link) bool {
	var n int
	var errno unix.Errno
	if unsent := l.out.unsent(); len(unsent) > 0 {
		n, errno = socket.Send(l.fd, unsent)
	}
	t.consumeHeld(l, n)
	if l.out != nil {
		t.stalled(l, errno)
	}
	return n > 0
}

// consumeHeld counts n written bytes against what is held, and returns those beyond it.
func (t *Transport) consumeHeld(l *link, n int) (beyond int) {
	beyond = n - len(l.out.unsent())
	if beyond < 0 {
		l.out.sent += n
		return 0
	}
	t.returnOutput(l)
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

func (t *Transport) flushOverdue() {
	if t.flusher.expired() {
		t.flushHeld()
	}
}

func (t *Transport) flushHeld() (moved bool) {
	t.flusher.lock()
	kept := t.held[:0]
	for _, l := range t.held {
		if l.out != nil && !l.blocked && l.broken == nil {
			moved = t.flush(l) || moved
		}
		l.listed = l.out != nil && l.broken == nil
		if l.listed {
			kept = append(kept, l)
		}
	}
	clear(t.held[len(kept):])
	t.held = kept
	t.flusher.unlock()
	t.flusher.cancel()
	return moved
}
