package daemon

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

const (
	// outputWindow is how many chunks of a job's output may be on their way from
	// one host. Past it the ranks block, as they would on a full pipe.
	outputWindow = 16
	// lingerTime is how long the ranks' children, such as a tee, may go on
	// writing after the last rank has exited.
	lingerTime = time.Second
)

// streams relays the standard streams of one job's ranks.
type streams struct {
	send    func(*wire.Message)
	input   chan []byte   // the next chunk for rank 0
	window  chan struct{} // one element for each Output not yet taken
	ending  chan struct{} // closed once the job has been killed
	unheard chan struct{} // closed once nobody is left to take output
	relays  sync.WaitGroup
	pipes   []*os.File
}

func (s *streams) initStreams(send func(*wire.Message)) {
	s.send = send
	s.input = make(chan []byte, 1)
	s.window = make(chan struct{}, outputWindow)
	s.ending, s.unheard = make(chan struct{}), make(chan struct{})
}

// feedInput returns the standard input of rank 0.
func (s *streams) feedInput() (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		<-s.ending
		w.Close()
	}()
	go func() {
		defer w.Close()
		for {
			s.send(&wire.Message{Body: &wire.Message_InputTaken{InputTaken: &wire.Taken{}}})
			select {
			case data := <-s.input:
				if _, err := w.Write(data); err != nil || len(data) == 0 {
					return
				}
			case <-s.ending:
				return
			}
		}
	}()
	return r, nil
}

// relayOutput returns a pipe whose content goes to the client. The job's lock is held.
func (s *streams) relayOutput(rank, spawned int32, stderr bool) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.pipes = append(s.pipes, r)
	s.relays.Go(func() {
		defer r.Close()
		out := &relay{streams: s, rank: rank, spawned: spawned, stderr: stderr}
		if err := out.copy(r); errors.Is(err, os.ErrDeadlineExceeded) {
			// A process that left its group holds the pipe open: take what is there.
			_ = r.SetReadDeadline(time.Time{})
			_ = out.copy(io.LimitReader(r, unread(r)))
		}
		if out.midLine {
			out.write(nil)
		}
	})
	return w, nil
}

type relay struct {
	streams       *streams
	rank, spawned int32
	stderr        bool
	midLine       bool // the client holds back the last line until it hears of the end
}

func (r *relay) copy(pipe io.Reader) error {
	buf := make([]byte, 512) // most streams carry little or nothing
	for {
		n, err := pipe.Read(buf)
		if err != nil {
			return err
		}
		r.write(bytes.Clone(buf[:n]))
		if n == len(buf) && n < wire.ChunkSize {
			buf = make([]byte, wire.ChunkSize)
		}
	}
}

func (r *relay) write(data []byte) {
	r.midLine = len(data) > 0 && data[len(data)-1] != '\n'
	select {
	case r.streams.window <- struct{}{}:
		out := &wire.Output{Rank: r.rank, Spawned: r.spawned, Stderr: r.stderr, Data: data}
		r.streams.send(&wire.Message{Body: &wire.Message_Output{Output: out}})
	case <-r.streams.unheard:
	}
}

// unread returns the number of bytes in a pipe.
func unread(pipe *os.File) int64 {
	var n uint32
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetUint32(int(fd), unix.TIOCINQ) })
	}
	return int64(n)
}

// awaitOutput waits a little for every writer to close its pipe.
func (s *streams) awaitOutput() {
	closed := make(chan struct{})
	go func() {
		s.relays.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-s.ending:
	case <-time.After(lingerTime):
	}
}

// drainOutput relays what the pipes still hold. No rank may start any more.
func (s *streams) drainOutput() {
	for _, pipe := range s.pipes {
		_ = pipe.SetReadDeadline(time.Now())
	}
	s.relays.Wait()
}
