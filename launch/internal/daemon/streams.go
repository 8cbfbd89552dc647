package daemon

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

const (
	// outputWindow is how many chunks of a job's output may be on their way from
	// one host. Past it the ranks block, as they would on a full pipe.
	outputWindow = 16
	// quietWait is how long the ranks' children may keep the output open before the user is told why the job goes on.
	quietWait = 10 * time.Second
	// closeTime is how long the processes of a killed job have to close its output.
	closeTime = time.Second
)

// streams relays the standard streams of one job's ranks.
type streams struct {
	send        func(*wire.Message)
	input       chan []byte   // the next chunk of input
	unacked     chan struct{} // one element for each Output not yet taken
	ending      chan struct{} // closed once the job has been killed
	failed      chan struct{} // closed once a rank on any host is known to have failed
	discarding  chan struct{} // closed once nobody is left to take output
	relays      sync.WaitGroup
	pipes       []outputPipe
	failOnce    sync.Once
	discardOnce sync.Once
}

// An outputPipe is the reading end of one stream of one rank.
type outputPipe struct {
	file *os.File
	rank int
}

func (s *streams) initStreams(send func(*wire.Message)) {
	s.send = send
	s.failed = make(chan struct{})
	s.input = make(chan []byte, 1)
	s.unacked = make(chan struct{}, outputWindow)
	s.ending, s.discarding = make(chan struct{}), make(chan struct{})
}

// feedInput returns the standard input of the rank that reads the client's.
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
	s.pipes = append(s.pipes, outputPipe{r, int(rank)})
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
	case r.streams.unacked <- struct{}{}:
		out := &wire.Output{Rank: r.rank, Spawned: r.spawned, Stderr: r.stderr, Data: data}
		r.streams.send(&wire.Message{Body: &wire.Message_Output{Output: out}})
	case <-r.streams.discarding:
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

// hasWriter reports whether some process holds the other end of a pipe.
func hasWriter(pipe *os.File) (held bool) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			fds := []unix.PollFd{{Fd: int32(fd)}}
			_, err := unix.Poll(fds, 0)
			held = err == nil && fds[0].Revents&unix.POLLHUP == 0
		})
	}
	return held
}

// openRanks returns the ranks whose output can still be written to.
func (s *streams) openRanks() []int {
	var ranks []int
	for _, pipe := range s.pipes {
		if hasWriter(pipe.file) {
			ranks = append(ranks, pipe.rank)
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// relayed returns a channel that is closed when every stream has been relayed to its end.
func (s *streams) relayed() <-chan struct{} {
	done := make(chan struct{})
	go func() {
		s.relays.Wait()
		close(done)
	}()
	return done
}

// awaitOutput waits until every writer, such as a rank's tee, has closed its pipe, or the
// job is killed. If that takes long it calls held. If giveUp is closed first,
// it returns the ranks whose output is still open. No rank may start any more.
func (s *streams) awaitOutput(giveUp <-chan struct{}, held func(ranks []int)) (cut []int) {
	done := s.relayed()
	overdue := time.After(quietWait)
	for {
		select {
		case <-done:
			return nil
		case <-s.ending:
			return nil
		case <-giveUp:
			return s.openRanks()
		case <-overdue:
			if ranks := s.openRanks(); len(ranks) > 0 {
				held(ranks)
			}
		}
	}
}

// noteFailure bounds the wait for output; see outputLimit.
func (s *streams) noteFailure() { s.failOnce.Do(func() { close(s.failed) }) }

// drainOutput relays what the pipes of a killed job still hold.
// It returns the ranks whose streams it had to leave before their end.
func (s *streams) drainOutput() (cut []int) {
	done := s.relayed()
	select {
	case <-done:
		return nil
	case <-s.discarding:
	case <-time.After(closeTime):
		cut = s.openRanks()
	}
	for _, pipe := range s.pipes {
		_ = pipe.file.SetReadDeadline(time.Now())
	}
	<-done
	return cut
}

// discardOutput keeps the ranks from blocking on output that nobody will take.
func (s *streams) discardOutput() { s.discardOnce.Do(func() { close(s.discarding) }) }
