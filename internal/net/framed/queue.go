package framed

import (
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// joinLimit is how much is worth copying to save system calls.
const joinLimit = 64 << 10

// Queue writes frames to a stream in order, and never blocks its caller: a peer that is stopped
// in a debugger must hold up nobody. It has a goroutine only while it has bytes.
type Queue struct {
	stream io.ReadWriteCloser
	direct bool

	mu      sync.Mutex
	frames  [][]byte
	writing chan struct{} // closed when the frames are written; nil while idle
	closed  bool
}

// NewQueue takes over stream.
func NewQueue(stream io.ReadWriteCloser) *Queue { return &Queue{stream: stream} }

// NewDirectQueue takes over a stream whose Write never blocks, and so keeps nothing itself.
func NewDirectQueue(stream io.ReadWriteCloser) *Queue { return &Queue{stream: stream, direct: true} }

// Put queues a frame, which must not be changed afterwards. The stream's reader learns of its loss.
func (q *Queue) Put(frame []byte) {
	if q.direct {
		_, _ = q.stream.Write(frame)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return
	}
	q.frames = append(q.frames, frame)
	if q.writing == nil {
		q.writing = make(chan struct{})
		go q.drain()
	}
}

func (q *Queue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.frames) > 0 {
		frames := q.frames
		q.frames = nil
		q.mu.Unlock()
		q.write(frames)
		q.mu.Lock()
	}
	close(q.writing)
	q.writing = nil
}

// write joins runs of short frames.
func (q *Queue) write(frames [][]byte) {
	for len(frames) > 0 {
		n, size := 1, len(frames[0])
		for n < len(frames) && size+len(frames[n]) <= joinLimit {
			size += len(frames[n])
			n++
		}
		joined := frames[0]
		if n > 1 {
			joined = slices.Concat(frames[:n]...)
		}
		_, _ = q.stream.Write(joined)
		frames = frames[n:]
	}
}

// Close closes the stream once the kernel has all that is queued, or at the deadline.
func (q *Queue) Close(deadline time.Time) {
	q.mu.Lock()
	q.closed = true
	writing := q.writing
	q.mu.Unlock()
	if conn, isSocket := q.stream.(net.Conn); isSocket && writing != nil {
		_ = conn.SetWriteDeadline(deadline)
		<-writing
	}
	q.Abort()
}

// Abort closes the stream at once.
func (q *Queue) Abort() { _ = q.stream.Close() }
