package shm

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// rank stands in for an engine. One goroutine drives all the ranks of a test.
type rank struct {
	*Transport
	attaching sync.Mutex
	got       map[int][][]byte
	lost      map[int]error
}

func (r *rank) Attach(_ transport.Transport, id transport.Identity, install func(int)) bool {
	r.attaching.Lock()
	defer r.attaching.Unlock()
	install(id.Rank)
	return true
}

func (r *rank) Deliver(peer int, _ *transport.Header, payload []byte) {
	r.got[peer] = append(r.got[peer], bytes.Clone(payload))
}
func (r *rank) Place(int, *transport.Header) []byte { return nil }
func (r *rank) Lost(peer int, cause error)          { r.lost[peer] = cause }

func (r *rank) send(payload []byte) bool {
	return r.Send(0, &transport.Header{Kind: transport.Eager, Length: uint32(len(payload))}, payload, false) == transport.Taken
}

func (r *rank) rung() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(r.Descriptor()), Events: unix.POLLIN}}, 0)
	return n == 1
}

func (r *rank) close(t testing.TB) {
	if r.Transport != nil {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
		r.Transport = nil
	}
}

// star returns ranks with real sockets and memfds, each linked to rank 0.
func star(t testing.TB, n int) []*rank {
	ranks := make([]*rank, n)
	for i := range ranks {
		r := &rank{got: map[int][][]byte{}, lost: map[int]error{}}
		var err error
		if r.Transport, err = New(r, Config{Job: "job", Rank: i, Size: n, LocalRanks: fewRanks + 1}); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { r.close(t) })
		if ranks[i] = r; i > 0 {
			if err := r.Dial(t.Context(), transport.Identity{Job: "job"}, ranks[0].Address()); err != nil {
				t.Fatal(err)
			}
		}
	}
	ranks[0].attaching.Lock() // orders its listener's work before the test's
	defer ranks[0].attaching.Unlock()
	return ranks
}

// The payloads are full of words that a slot will have as its mark one lap later.
func TestFramesKeepTheirOrderAcrossRingsAndLaps(t *testing.T) {
	ranks, rng := star(t, fastRings+3), rand.New(rand.NewPCG(1, 2))
	sent := map[int][][]byte{}
	for range 8000 {
		from := 1 + rng.IntN(len(ranks)-1)
		payload := make([]byte, []int{0, 8, 16, 17, maxFastPayload, maxFastPayload + 1, 3000, maxPayload}[rng.IntN(8)])
		l := ranks[from].links[0]
		next := l.box.inboxPosition.Load() + l.inbox.size
		if len(payload) <= maxFastPayload && l.fast.data != nil {
			next = l.fast.position + l.fast.size
		}
		for i := 0; i+4 <= len(payload); i += slotSize {
			binary.NativeEndian.PutUint32(payload[i:], markOf(next+slotSize+uint64(i)))
		}
		if ranks[from].send(payload) {
			sent[from] = append(sent[from], payload)
		}
		if s := ranks[0].SourceOf(from); s != nil && rng.IntN(2) == 0 {
			if h, payload := s.Peek(1); h != nil {
				ranks[0].Deliver(from, h, payload)
				s.Skip(len(payload))
			}
		}
		for drain := rng.IntN(60) == 0; drain && ranks[0].Poll(); {
			continue
		}
	}
	for ranks[0].Poll() {
		continue
	}
	for from, want := range sent {
		if got := ranks[0].got[from]; !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("rank %d sent %d frames; %d arrived, or they differ", from, len(want), len(got))
		}
	}
	if n := len(ranks[0].fast); n != fastRings || len(ranks[0].lost) > 0 {
		t.Errorf("%d fast rings are in use, and the links lost are %v", n, ranks[0].lost)
	}
}

func TestSleepersAreWokenByFramesAndByRoom(t *testing.T) {
	ranks := star(t, 2)
	reader, writer := ranks[0], ranks[1]
	if !reader.Arm() || reader.rung() {
		t.Fatal("an idle rank cannot sleep")
	}
	for writer.send(make([]byte, maxPayload)) {
		continue
	}
	if !reader.rung() {
		t.Error("a frame did not ring the doorbell")
	}
	if reader.Disarm(); reader.Arm() {
		t.Error("a rank may sleep with frames waiting")
	}
	reader.Disarm()
	if !writer.Arm() || writer.rung() {
		t.Fatal("a rank that waits for room cannot sleep")
	}
	for reader.Poll() {
		continue
	}
	if !writer.rung() {
		t.Error("room did not ring the doorbell")
	}
}

func TestARankThatDiesWritingBlocksNobody(t *testing.T) {
	ranks := star(t, 3)
	ranks[1].send([]byte("last words"))
	ranks[1].links[0].box.inboxWriter.Store(1 + 1)
	ranks[1].close(t)
	if ranks[2].send(nil) {
		t.Fatal("two ranks wrote to the inbox at once")
	}
	ranks[0].FindDead()
	ranks[0].Poll()
	ranks[2].send([]byte("still here"))
	ranks[0].Poll()
	if r := ranks[0]; len(r.got[1]) != 1 || len(r.got[2]) != 1 || len(r.lost) != 1 || r.lost[1] == nil {
		t.Errorf("got %v, and lost %v", r.got, r.lost)
	}
}

func TestPullChecksItsGuard(t *testing.T) {
	r := star(t, 2)[1]
	src, guard, dst := []byte("some bytes on the heap"), new(atomic.Uint64), make([]byte, 22)
	t.Cleanup(func() { _, _ = src, guard })
	guard.Store(7)
	pull := func(expected uint64) bool {
		return r.Pull(0, dst, uint64(uintptr(unsafe.Pointer(&src[0]))), uint64(uintptr(unsafe.Pointer(guard))), expected)
	}
	if ok := pull(7); r.links[0].pid == 0 {
		t.Skip("this kernel or emulator does not allow process_vm_readv")
	} else if !ok || !bytes.Equal(dst, src) {
		t.Errorf("pulled %q: %v", dst, ok)
	}
	if pull(8) {
		t.Error("a pull succeeded after the sender had let go")
	}
}

func TestASegmentIsSharedUntilItIsClosed(t *testing.T) {
	ranks := star(t, 2)
	made, err := ranks[0].NewSegment(1000)
	if err != nil {
		t.Fatal(err)
	}
	opened, err := ranks[1].OpenSegment(t.Context(), ranks[0].Address(), made.Ticket)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	made.Bytes[999] = 5
	if err := made.Close(); err != nil || len(opened.Bytes) != 1000 || opened.Bytes[999] != 5 {
		t.Errorf("%d bytes, closed with %v", len(opened.Bytes), err)
	}
	if _, err := ranks[1].OpenSegment(t.Context(), ranks[0].Address(), made.Ticket); err == nil {
		t.Error("a closed segment was opened")
	}
}

func TestDialRefusesStrangers(t *testing.T) {
	ranks := star(t, 2)
	for want, change := range map[string]func(*address){
		"did not answer":            func(a *address) { a.Token[0]++ },
		"another network namespace": func(a *address) { a.Name[0]++ },
		"that rank is 16-bit big-endian with layout 9, and this one": func(a *address) { a.Format = format{9, 16, 'b'} },
	} {
		a := ranks[0].address
		change(&a)
		if err := ranks[1].Dial(t.Context(), transport.Identity{}, a.encode()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLayoutMatchesItsSpecification(t *testing.T) {
	g := greeting{Token: [16]byte{0xaa, 15: 0xbb}, Size: 1 << 20, Rank: 3}
	if got := hex.EncodeToString(g.encode()); got != "aa0000000000000000000000000000bb"+"0000000000000000"+"0000100000000000"+"03000000" {
		t.Errorf("greeting is %s", got)
	}
	var c control
	got := []uintptr{unsafe.Sizeof(slot{}), unsafe.Offsetof(c.inboxPosition), unsafe.Offsetof(c.consumed), inboxOffset, uintptr(mailboxSize(wideInbox))}
	if want := []uintptr{64, 128, 256, 274432, 1355904}; !slices.Equal(got, want) || unsafe.Sizeof(c) > controlSize {
		t.Errorf("sizes and offsets are %v, want %v", got, want)
	}
}

// FuzzMailbox scribbles on a mailbox, and on what comes through the socket.
func FuzzMailbox(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00" + strings.Repeat("\x00", 32) + "\x08\x00\x00\x00\x01\x00\x00\x00payload!"))
	f.Add([]byte("\x01\x00\x00\x80" + strings.Repeat("\x00", 36) + "\x08\x00\x00\x00"))
	f.Add(bytes.Repeat([]byte{0xff}, 200))
	f.Add(newAddress().encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if g, err := decodeGreeting(data); err == nil && !bytes.Equal(g.encode(), data) {
			t.Error("a greeting changed")
		}
		if a, err := decodeAddress(data); err == nil && !bytes.Equal(a.encode(), data) {
			t.Error("an address changed")
		}
		r := &rank{got: map[int][][]byte{}, lost: map[int]error{}}
		box := mailboxIn(heapRegion(mailboxSize(fastRingSize)))
		r.Transport = &Transport{host: r, config: Config{Size: 3}, own: box, inbox: box.inbox()}
		for _, ring := range []ring{box.inbox(), box.fastRing(0)} {
			copy(ring.data[4:], data)
			for position := uint64(0); position < min(uint64(len(data)), ring.size); position += slotSize {
				ring.slot(position).mark.Store(markOf(position))
			}
		}
		for r.Poll() {
			continue
		}
		for from, frames := range r.got {
			if from < 1 || from > 2 || slices.ContainsFunc(frames, func(p []byte) bool { return len(p) > maxPayload }) {
				t.Errorf("delivered a frame from rank %d, or one over the limit", from)
			}
		}
	})
}
