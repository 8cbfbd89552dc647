package socket

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loopback(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), port)
}

func accept(t *testing.T, l *Listener, dialled *Conn) (near, far *Conn) {
	t.Helper()
	defer l.Close()
	accepted := must(l.Next())
	t.Cleanup(func() { dialled.Close(); accepted.Close() })
	return dialled, accepted
}

func tcpPair(t *testing.T) (near, far *Conn) {
	l := must(ListenTCP(false, 0))
	return accept(t, l, must(DialTCP(t.Context(), loopback(l.Port()), nil)))
}

func localPair(t *testing.T, kind Kind) (near, far *Conn) {
	name := "gompi-test/" + rand.Text()
	l := must(ListenLocal(name, kind))
	return accept(t, l, must(DialLocal(name, kind)))
}

func eachStream(t *testing.T, test func(t *testing.T, near, far *Conn)) {
	t.Run("tcp", func(t *testing.T) { near, far := tcpPair(t); test(t, near, far) })
	t.Run("unix", func(t *testing.T) { near, far := localPair(t, Stream); test(t, near, far) })
}

func TestLongWritesArriveWholeAndApart(t *testing.T) {
	const size = 8 << 20 // more than the kernel buffers
	eachStream(t, func(t *testing.T, near, far *Conn) {
		go func() {
			var writers sync.WaitGroup
			for _, letter := range []string{"a", "b"} {
				writers.Go(func() { must(near.Write(bytes.Repeat([]byte(letter), size))) })
			}
			writers.Wait()
			_ = near.CloseWrite()
		}()
		got := must(io.ReadAll(far))
		if len(got) != 2*size || bytes.Count(got[:size], got[:1]) != size {
			t.Errorf("read %d bytes in %d runs", len(got), len(slices.Compact(got)))
		}
	})
}

func TestAWaitEndsWithItsDeadlineOrItsSocket(t *testing.T) {
	eachStream(t, func(t *testing.T, near, far *Conn) {
		_ = near.SetReadDeadline(time.Now().Add(time.Millisecond))
		if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("past the deadline: %v", err)
		}
		time.AfterFunc(time.Millisecond, func() { far.Close() })
		if _, err := far.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
		var err error
		for err == nil {
			_, err = near.Write([]byte{0})
		}
		if !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.ECONNRESET) {
			t.Errorf("writing to a closed peer: %v", err)
		}
	})
}

func TestBothEndsAgreeOnTheirAddresses(t *testing.T) {
	near, far := tcpPair(t)
	if near.OwnAddress() != far.PeerAddress() || near.PeerAddress() != far.OwnAddress() || !far.PeerAddress().Addr().Is4() {
		t.Errorf("%v to %v, but %v from %v", near.LocalAddr(), near.RemoteAddr(), far.LocalAddr(), far.RemoteAddr())
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	l := must(ListenTCP(true, 0))
	port := l.Port()
	if _, err := ListenTCP(true, port); !errors.Is(err, unix.EADDRINUSE) {
		t.Errorf("a second listener: %v", err)
	}
	cause := errors.New("enough")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if _, err := DialTCP(ctx, loopback(port), nil); !errors.Is(err, cause) {
		t.Errorf("a cancelled dial: %v", err)
	}
	l.Close()
	if _, err := l.Next(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a closed listener: %v", err)
	}
	if _, err := DialTCP(t.Context(), loopback(0), nil); !errors.Is(err, unix.ECONNREFUSED) {
		t.Errorf("a port that nobody can hold: %v", err)
	}
	if _, err := DialLocal("gompi-test/"+rand.Text(), Stream); !errors.Is(err, unix.ECONNREFUSED) {
		t.Errorf("a name that nobody holds: %v", err)
	}
	if _, err := ListenLocal(strings.Repeat("x", 108), Stream); err == nil || !strings.Contains(err.Error(), "at most 107 bytes") {
		t.Errorf("a long name: %v", err)
	}
}

func TestPacketsCarryDescriptors(t *testing.T) {
	near, far := localPair(t, Packets)
	if peer := must(far.Peer()); int(peer.Pid) != os.Getpid() || int(peer.Uid) != os.Geteuid() {
		t.Errorf("the peer is %+v", peer)
	}
	var pipe [2]int
	if err := errors.Join(unix.Pipe2(pipe[:], unix.O_CLOEXEC), near.WritePacket([]byte("one"), pipe[1:]),
		near.WritePacket([]byte("too many"), []int{pipe[1], pipe[1], pipe[1]}), near.Close()); err != nil {
		t.Fatal(err)
	}
	Close(pipe[1])
	buffer := make([]byte, 16)
	n, fds, err := far.ReadPacket(buffer, 2)
	if string(buffer[:n]) != "one" || len(fds) != 1 {
		t.Fatalf("read %q, %v, %v", buffer[:n], fds, err)
	}
	must(unix.Write(fds[0], []byte("through")))
	Close(fds[0])
	for _, want := range []error{unix.EMFILE, io.EOF} {
		if _, fds, err := far.ReadPacket(buffer, 2); !errors.Is(err, want) || fds != nil {
			t.Errorf("got %v, %v; want %v", fds, err, want)
		}
	}
	// The pipe ends only if the descriptors of the refused packet were closed.
	reader := os.NewFile(uintptr(pipe[0]), "pipe")
	defer reader.Close()
	if got := must(io.ReadAll(reader)); string(got) != "through" {
		t.Errorf("the pipe held %q", got)
	}
}

// An empty packet reads as the kernel's early report of the end does, which no test can bring about at will.
func TestALastPacketIsReadAfterAnEarlyEnd(t *testing.T) {
	near, far := localPair(t, Packets)
	if err := errors.Join(near.WritePacket(nil, nil), near.WritePacket([]byte("last"), nil), near.Close()); err != nil {
		t.Fatal(err)
	}
	buffer := make([]byte, 8)
	if n, _, err := far.ReadPacket(buffer, 0); string(buffer[:n]) != "last" {
		t.Errorf("got %q, %v", buffer[:n], err)
	}
	if _, _, err := far.ReadPacket(buffer, 0); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
}
