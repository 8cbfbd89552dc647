package wire

import (
	"bytes"
	"io"
	"net"
	"slices"
	"sync"
)

// Head is the Relay.Node of a job's head.
const Head = -1

// A Stream is one end of a connection between a job's head and servers. It travels in Relay
// messages, so a job opens no connection of its own. Write never blocks, and nothing limits
// what is unread: heads and servers always read, and queue what they write anyway.
type Stream struct {
	conn *Conn
	job  uint64
	node int32

	mu      sync.Mutex
	changed sync.Cond
	unread  bytes.Buffer
	end     error // what Read gives once nothing is unread
}

// NewStream returns a stream whose messages go over conn, naming node.
func NewStream(conn *Conn, job uint64, node int32) *Stream {
	s := &Stream{conn: conn, job: job, node: node}
	s.changed.L = &s.mu
	return s
}

// NewRelay returns a message with bytes of a stream, or with none to end it.
func NewRelay(job uint64, node int32, data []byte) *Message {
	return &Message{Job: job, Body: &Message_Relay{&Relay{Node: node, Data: data}}}
}

// Deliver passes on the data of a Relay from the other end.
func (s *Stream) Deliver(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.end != nil:
	case len(data) == 0:
		s.end = io.EOF
	default:
		s.unread.Write(data)
	}
	s.changed.Signal()
}

func (s *Stream) Read(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.unread.Len() == 0 {
		if s.end != nil {
			return 0, s.end
		}
		s.changed.Wait()
	}
	return s.unread.Read(b)
}

func (s *Stream) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end != nil {
		return 0, s.end
	}
	for chunk := range slices.Chunk(b, ChunkSize) {
		s.conn.Send(NewRelay(s.job, s.node, bytes.Clone(chunk)))
	}
	return len(b), nil
}

// Close ends the stream. Only one to or from the head tells its other end: the controller
// then tells the server's peers.
func (s *Stream) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end == nil && s.node == Head {
		s.conn.Send(NewRelay(s.job, Head, nil))
	}
	s.end = net.ErrClosed
	s.unread.Reset()
	s.changed.Signal()
	return nil
}
