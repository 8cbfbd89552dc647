package tcp

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// recorder stands in for the engine. It keeps what arrives as the bytes of the payloads and a list of tags.
type recorder struct {
	sync.Mutex
	*Transport
	id       transport.Identity
	attached int
	payloads []byte
	tags     []int32
	offset   uint64 // where the next piece of data must start
	misfit   bool
	place    []byte
	lost     error
}

func (r *recorder) Attach(_ transport.Transport, id transport.Identity, install func(int)) bool {
	r.Lock()
	defer r.Unlock()
	r.attached++
	install(id.Rank)
	return true
}

func (r *recorder) Deliver(_ int, h *transport.Header, payload []byte) {
	if h.Kind != transport.Data || h.Stamp == 0 {
		r.tags, r.offset = append(r.tags, h.Tag), 0
	}
	r.misfit = r.misfit || int(h.Length) != len(payload) || h.Kind == transport.Data && h.Stamp != r.offset
	r.offset += uint64(len(payload))
	r.payloads = append(r.payloads, payload...)
}

func (r *recorder) Place(_ int, h *transport.Header) []byte {
	if h.Tag%2 == 0 {
		return nil
	}
	return r.place
}

func (r *recorder) Lost(_ int, cause error) { r.lost = cause }

func newRank(t *testing.T, rank int) *recorder {
	t.Helper()
	r := &recorder{id: transport.Identity{Job: "j", Rank: rank}, place: make([]byte, 100_000)}
	var err error
	r.Transport, err = New(r, Config{Self: r.id, Settings: settings.Defaults(), Loopback: true, Fail: func(err error) { t.Error(err) }})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// linked returns two ranks that have dialled each other at once.
func linked(t *testing.T) (a, b *recorder) {
	t.Helper()
	a, b = newRank(t, 0), newRank(t, 1)
	var dials sync.WaitGroup
	for from, to := range map[*recorder]*recorder{a: b, b: a} {
		dials.Go(func() {
			if err := from.Dial(context.Background(), to.id, to.Address()); err != nil {
				t.Error(err)
			}
		})
	}
	if dials.Wait(); t.Failed() {
		t.FailNow()
	}
	return a, b
}

// sleep waits as idle engines do, and fails the test if neither would ever wake.
func sleep(t *testing.T, ranks ...*recorder) {
	t.Helper()
	var fds []unix.PollFd
	for _, r := range ranks {
		defer r.Disarm()
		if !r.Arm() {
			return
		}
		fds = append(fds, unix.PollFd{Fd: int32(r.Descriptor()), Events: unix.POLLIN})
	}
	if n, err := unix.Poll(fds, 60_000); n == 0 && err == nil {
		t.Fatal("no rank woke")
	}
}

func TestCrossedDialsShareOneConnection(t *testing.T) {
	for range 50 {
		a, b := linked(t)
		from, _ := unix.Getsockname(a.links[1].fd)
		to, _ := unix.Getpeername(b.links[0].fd)
		if a.attached != 1 || b.attached != 1 || from.(*unix.SockaddrInet4).Port != to.(*unix.SockaddrInet4).Port {
			t.Errorf("%d and %d links, from %v and to %v", a.attached, b.attached, from, to)
		}
		if err := errors.Join(a.Close(), b.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFramesArriveWholeAndInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	a, b := linked(t)
	defer b.Close()
	// A small buffer makes writes fall short.
	if err := unix.SetsockoptInt(a.links[1].fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 64<<10); err != nil {
		t.Fatal(err)
	}
	step := func() {
		if !a.Poll() && !b.Poll() {
			sleep(t, a, b)
		}
	}
	const frames = 1500
	var sent []byte
	for tag := range int32(frames) {
		h := transport.Header{Kind: transport.Eager, Tag: tag, Length: uint32(random.IntN(1 << random.IntN(18)))}
		if random.IntN(20) == 0 {
			h.Kind, h.Length = transport.Data, uint32(random.IntN(1<<19))
		}
		payload := noise[random.IntN(1<<19):][:h.Length]
		sent = append(sent, payload...)
		for more := random.IntN(4) > 0; a.Send(1, &h, payload, more) != transport.Taken; {
			step()
		}
	}
	for len(b.tags) < frames || len(b.payloads) < len(sent) {
		step()
	}
	for i, tag := range b.tags {
		if int(tag) != i {
			t.Fatalf("frame %d came at %d", tag, i)
		}
	}
	if !bytes.Equal(b.payloads, sent) || b.misfit {
		t.Errorf("the payloads differ, or a piece was out of place (%v)", b.misfit)
	}

	a.Send(1, &transport.Header{Kind: transport.Goodbye}, nil, true)
	a.Close()
	for b.Poll(); b.lost == nil; b.Poll() {
		sleep(t, b)
	}
	if len(b.tags) != frames+1 || !errors.Is(b.lost, errClosed) {
		t.Errorf("%d frames came before the loss %v, want %d", len(b.tags), b.lost, frames+1)
	}
}

// FuzzStream checks that where reads fall changes nothing.
func FuzzStream(f *testing.F) {
	frame := func(kind transport.Kind, length uint32, payload string) []byte {
		return append((&transport.Header{Kind: kind, Tag: 1, Length: length}).Bytes()[:], payload...)
	}
	f.Add(append(frame(transport.Data, 5, "hello"), frame(transport.Eager, 2, "hi")...), uint8(3))
	f.Add(frame(transport.Eager, transport.MaxWhole+1, ""), uint8(7))
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		feed := func(piece int) (*recorder, error) {
			r, s := &recorder{place: make([]byte, 4)}, stream{in: make([]byte, 0, bufferSize)}
			for rest := data; len(rest) > 0; {
				room, placed := s.room(r, 0)
				n := copy(room, rest[:min(piece, len(rest))])
				if rest = rest[n:]; n == 0 {
					t.Fatal("no room to read into")
				}
				if placed {
					s.deliverData(r, 0, room[:n])
				} else if err := s.parse(r, 0, n); err != nil {
					return r, err
				}
			}
			return r, nil
		}
		whole, wholeErr := feed(len(data))
		cut, cutErr := feed(1 + int(piece))
		if !bytes.Equal(whole.payloads, cut.payloads) || (wholeErr == nil) != (cutErr == nil) {
			t.Errorf("read whole: %q, %v; in pieces: %q, %v", whole.payloads, wholeErr, cut.payloads, cutErr)
		}
	})
}
