package tcp

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// readAhead is how far to read ahead while large data is expected, which should not pass through the buffer.
const readAhead = 1 << 10

var errClosed = errors.New("it closed its TCP connection")

// receive makes one read, and reports whether it brought anything.
func (t *Transport) receive(l *link) bool {
	if l.in == nil {
		l.in = t.inputs.get()[:0]
	}
	room, placed := l.room(t.engine, l.peer)
	t.pollCalls++
	n, errno := socket.Receive(l.fd, room)
	if errno == unix.EFAULT { // as in gather.send
		clear(room)
	}
	var err error
	switch {
	case n > 0 && placed:
		l.deliverData(t.engine, l.peer, room[:n])
	case n > 0:
		err = l.parse(t.engine, l.peer, n)
	case errno == 0:
		err = errClosed
	case errno != unix.EAGAIN && errno != unix.EINTR:
		err = errno
	}
	if err != nil {
		t.lose(l, err)
		return true
	}
	if len(l.in) == 0 {
		t.returnInput(l)
	}
	return n > 0
}

// stream cuts the bytes from one peer into frames.
type stream struct {
	in       []byte // bytes read; those from start on are not yet delivered
	start    int
	missing  int              // bytes of the unfinished frame in that are yet to come
	header   transport.Header // of the frame being delivered
	dataLeft int              // bytes of a Data frame's payload that are yet to come
}

// room returns where the next read should go: into the buffer, or placed in the message's own memory.
func (s *stream) room(engine transport.Engine, peer int) (room []byte, placed bool) {
	if s.dataLeft > 0 {
		s.header.Length = uint32(s.dataLeft)
		if memory := engine.Place(peer, &s.header); len(memory) > 0 {
			return memory[:min(len(memory), s.dataLeft)], true
		}
	}
	room = s.in[len(s.in):cap(s.in)]
	if s.dataLeft > 0 || engine.ExpectsData(peer) {
		room = room[:min(len(room), s.missing+s.dataLeft+readAhead)]
	}
	return room, false
}

// parse takes n new bytes in the buffer, and delivers every frame that is now whole.
func (s *stream) parse(engine transport.Engine, peer, n int) error {
	s.in = s.in[:len(s.in)+n]
	s.missing = 0
	rest := s.in[s.start:]
	for len(rest) > 0 {
		if s.dataLeft > 0 {
			n := min(s.dataLeft, len(rest))
			s.deliverData(engine, peer, rest[:n])
			rest = rest[n:]
			continue
		}
		if len(rest) < transport.HeaderSize {
			break
		}
		*s.header.Bytes() = [transport.HeaderSize]byte(rest)
		if err := s.header.Check(); err != nil {
			return err
		}
		end := transport.HeaderSize + int(s.header.Length)
		if s.header.Kind == transport.Data && s.header.Length > 0 {
			s.dataLeft = int(s.header.Length)
			rest = rest[transport.HeaderSize:]
			continue
		}
		if len(rest) < end {
			s.missing = end - len(rest)
			break
		}
		engine.Deliver(peer, &s.header, rest[transport.HeaderSize:end])
		rest = rest[end:]
	}
	s.start = len(s.in) - len(rest)
	if len(rest) == 0 || s.start > cap(s.in)/2 {
		s.in, s.start = append(s.in[:0], rest...), 0
	}
	return nil
}

func (s *stream) deliverData(engine transport.Engine, peer int, piece []byte) {
	s.header.Length = uint32(len(piece))
	engine.Deliver(peer, &s.header, piece)
	s.header.Stamp += uint64(len(piece))
	s.dataLeft -= len(piece)
}
