package tcp

import (
	"bytes"
	"errors"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
)

func TestConformance(t *testing.T) { transporttest.Run(t, Driver, nil) }

// A small buffer makes writes fall short.
func TestConformanceWithShortWrites(t *testing.T) {
	small := Driver
	small.Open = func(engine transport.Engine, config transport.Config) (transport.Transport, error) {
		return open(smallBuffers{engine, t}, config)
	}
	transporttest.Run(t, small, nil)
}

type smallBuffers struct {
	transport.Engine
	t *testing.T
}

func (s smallBuffers) Attach(t transport.Transport, id procid.ID, install func(int)) bool {
	return s.Engine.Attach(t, id, func(peer int) {
		install(peer)
		if err := unix.SetsockoptInt(t.(*Transport).links.Get(peer).fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 64<<10); err != nil {
			s.t.Error(err)
		}
	})
}

// The kernel's congestion control chooses between such limits, so a machine would see only one.
func TestConformanceWithAnyLongestWrite(t *testing.T) {
	for _, length := range []int{10_007, transport.MaxData} {
		limited := Driver
		limited.Open = func(engine transport.Engine, config transport.Config) (transport.Transport, error) {
			return open(limitedWrites{engine, length}, config)
		}
		t.Run(strconv.Itoa(length), func(t *testing.T) { transporttest.Run(t, limited, nil) })
	}
}

type limitedWrites struct {
	transport.Engine
	length int
}

func (w limitedWrites) Attach(t transport.Transport, id procid.ID, install func(int)) bool {
	return w.Engine.Attach(t, id, func(peer int) {
		install(peer)
		t.(*Transport).links.Get(peer).longestWrite = w.length
	})
}

func TestOnlyBBRShortensWrites(t *testing.T) {
	for algorithm, want := range map[string]int{"reno": transport.MaxData, "bbr": longestUnpaced} {
		t.Run(algorithm, func(t *testing.T) {
			fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer unix.Close(fd)
			if err := unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, algorithm); err != nil {
				t.Skipf("this kernel does not offer %s: %v", algorithm, err)
			}
			if got := longestWrite(fd); got != want {
				t.Errorf("writes have up to %d bytes, want %d", got, want)
			}
		})
	}
}

type rank struct {
	*transporttest.Rank
	*Transport
}

// linked returns two ranks that have dialled each other at once.
func linked(t *testing.T) (a, b rank) {
	t.Helper()
	a.Rank, b.Rank = transporttest.Crossed(t, Driver)
	a.Transport, b.Transport = a.Rank.Transport.(*Transport), b.Rank.Transport.(*Transport)
	return a, b
}

func TestCrossedDialsShareOneConnection(t *testing.T) {
	for range 50 {
		a, b := linked(t)
		from, _ := unix.Getsockname(a.links.Get(1).fd)
		to, _ := unix.Getpeername(b.links.Get(0).fd)
		if a.Links != 1 || b.Links != 1 || from.(*unix.SockaddrInet4).Port != to.(*unix.SockaddrInet4).Port {
			t.Errorf("%d and %d links, from %v and to %v", a.Links, b.Links, from, to)
		}
		a.Rank.Close()
		b.Rank.Close()
	}
}

func TestALostLinkLeavesNoRecord(t *testing.T) {
	a, b := linked(t)
	a.Rank.Close()
	for b.Losses[0] == nil {
		transporttest.Step(b.Rank)
	}
	if !errors.Is(b.Losses[0], errClosed) {
		t.Errorf("the loss is %v", b.Losses[0])
	}
	if b.links.Get(0) != nil || len(b.pairs) > 0 || len(b.open) > 0 {
		t.Error("a lost link is still on record")
	}
}

// FuzzStream checks that where reads fall changes nothing.
func FuzzStream(f *testing.F) {
	frame := func(kind transport.Kind, length uint32, payload string) []byte {
		return append((&transport.Header{Kind: kind, Tag: 1, Length: length}).Bytes()[:], payload...)
	}
	f.Add(append(frame(transport.Data, 5, "hello"), frame(transporttest.Whole, 2, "hi")...), uint8(3))
	f.Add(frame(transporttest.Whole, transport.MaxWhole+1, ""), uint8(7))
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		feed := func(piece int) (*transporttest.Recorder, error) {
			r, s := transporttest.NewRecorder(4), stream{in: make([]byte, 0, bufferSize)}
			for rest := data; len(rest) > 0; {
				room, placed := s.room(r, 0)
				n := copy(room, rest[:min(piece, len(rest))])
				rest = rest[n:]
				if n == 0 {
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
		if !bytes.Equal(whole.Payloads(0), cut.Payloads(0)) || (wholeErr == nil) != (cutErr == nil) {
			t.Errorf("read whole: %q, %v; in pieces: %q, %v", whole.Payloads(0), wholeErr, cut.Payloads(0), cutErr)
		}
	})
}
