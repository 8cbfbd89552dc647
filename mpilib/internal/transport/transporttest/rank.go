// Package transporttest checks a transport against the contracts of package transport.
//
// A transport's tests call [Run] with its driver. Tests of what is particular to it
// use [Open] and [Recorder] in place of an engine. One goroutine drives all the ranks of
// a test, in one process. The package measures no speed.
package transporttest

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Whole is a kind of frame other than Data.
const Whole transport.Kind = 1

// A Frame is what was sent, or what arrived with its pieces joined.
type Frame struct {
	Header  transport.Header
	Payload []byte
}

// A Recorder stands in for the engine. A peer's index is its rank.
type Recorder struct {
	Links    int // calls of Attach
	Frames   map[int][]Frame
	Losses   map[int]error
	Breaches []string // of the contracts
	Memory   []byte   // what Place offers for Data with an odd tag
	Expects  bool     // what ExpectsData and ExpectsMessage say

	attaching sync.Mutex
	refuses   bool
}

// NewRecorder returns a recorder whose Place offers that much memory.
func NewRecorder(memory int) *Recorder {
	return &Recorder{Frames: map[int][]Frame{}, Losses: map[int]error{}, Memory: make([]byte, memory)}
}

// Attach implements transport.Engine.
func (r *Recorder) Attach(_ transport.Transport, id procid.ID, install func(int)) bool {
	r.attaching.Lock()
	defer r.attaching.Unlock()
	if r.refuses {
		return false
	}
	r.Links++
	install(id.Rank)
	return true
}

func (r *Recorder) links() int {
	r.attaching.Lock()
	defer r.attaching.Unlock()
	return r.Links
}

// Deliver implements transport.Engine. Data must be sent with a Stamp of 0.
func (r *Recorder) Deliver(peer int, h *transport.Header, payload []byte) {
	if int(h.Length) != len(payload) || r.Losses[peer] != nil {
		r.Breaches = append(r.Breaches, fmt.Sprintf("%+v came with %d bytes, or after its link was lost", *h, len(payload)))
	}
	frames := r.Frames[peer]
	if h.Kind != transport.Data || h.Stamp == 0 || len(frames) == 0 {
		r.Frames[peer] = append(frames, Frame{*h, bytes.Clone(payload)})
		return
	}
	last := &frames[len(frames)-1]
	if last.Header.Kind != transport.Data || h.Stamp != uint64(len(last.Payload)) {
		r.Breaches = append(r.Breaches, fmt.Sprintf("the piece %+v is out of place", *h))
	}
	last.Header.Length += h.Length
	last.Payload = append(last.Payload, payload...)
}

// ExpectsData implements transport.Engine.
func (r *Recorder) ExpectsData(int) bool { return r.Expects }

// ExpectsMessage implements transport.Engine.
func (r *Recorder) ExpectsMessage() bool { return r.Expects }

// Place implements transport.Engine.
func (r *Recorder) Place(_ int, h *transport.Header) []byte {
	if h.Tag%2 == 0 {
		return nil
	}
	return r.Memory
}

// Lost implements transport.Engine.
func (r *Recorder) Lost(peer int, cause error) { r.Losses[peer] = cause }

// Payloads returns all the bytes that have come from a peer.
func (r *Recorder) Payloads(peer int) (all []byte) {
	for _, f := range r.Frames[peer] {
		all = append(all, f.Payload...)
	}
	return all
}

// A Rank is an open transport with its recorder.
type Rank struct {
	*Recorder
	Transport transport.Transport
	ID        procid.ID

	t      testing.TB
	closed bool
}

// Open returns the n ranks of a job on one node, with no links. They close with the test.
func Open(t testing.TB, driver transport.Driver, n int) []*Rank {
	t.Helper()
	ranks := make([]*Rank, n)
	for i := range ranks {
		ranks[i] = openRank(t, driver, i, n, "the step's key")
	}
	t.Cleanup(func() {
		var closing sync.WaitGroup // as in a job, since a transport may wait for its peers
		for _, r := range ranks {
			closing.Go(r.Close)
		}
		closing.Wait()
	})
	return ranks
}

func openRank(t testing.TB, driver transport.Driver, rank, size int, secret string) *Rank {
	t.Helper()
	r := &Rank{Recorder: NewRecorder(100_000), ID: procid.ID{Job: "job", Rank: rank}, t: t}
	var err error
	r.Transport, err = driver.Open(r.Recorder, transport.Config{
		Self: r.ID, Size: size, LocalRanks: size, Host: "n1", Settings: settings.Defaults(),
		Secret: []byte(secret), Loopback: true, Fail: func(err error) { t.Error(err) },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// Close closes the transport, unless it is closed, and reports any breach of its contracts.
func (r *Rank) Close() {
	if r.closed {
		return
	}
	r.closed = true
	r.attaching.Lock()
	r.refuses = true // as an engine that has stopped does
	r.attaching.Unlock()
	if err := r.Transport.Close(); err != nil || len(r.Breaches) > 0 {
		r.t.Errorf("rank %d closed with %v, after the breaches %q", r.ID.Rank, err, r.Breaches)
	}
}

func (r *Rank) dial(to *Rank) error {
	return r.Transport.Dial(r.t.Context(), to.ID, to.Transport.Address())
}

// Star returns n ranks, of which each has dialled rank 0.
func Star(t testing.TB, driver transport.Driver, n int) []*Rank {
	t.Helper()
	ranks := Open(t, driver, n)
	for _, r := range ranks[1:] {
		if err := r.dial(ranks[0]); err != nil {
			t.Fatal(err)
		}
	}
	// The side that accepts may attach after the dial has returned.
	for deadline := time.Now().Add(patience); ranks[0].links() < n-1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("rank 0 did not attach every rank that dialled it")
		}
	}
	return ranks
}

// Crossed returns two ranks that have dialled each other at once.
func Crossed(t testing.TB, driver transport.Driver) (a, b *Rank) {
	t.Helper()
	ranks := Open(t, driver, 2)
	a, b = ranks[0], ranks[1]
	other := make(chan error)
	go func() { other <- b.dial(a) }()
	if err := errors.Join(a.dial(b), <-other); err != nil {
		t.Fatal(err)
	}
	if a.links() == 0 || b.links() == 0 {
		t.Fatal("Dial returned before Attach")
	}
	return a, b
}

// Connect passes a frame each way between linked ranks, and forgets it. A transport may refuse frames until then.
func Connect(a, b *Rank) {
	for _, way := range [][2]*Rank{{a, b}, {b, a}} {
		from, to := way[0], way[1]
		for !from.Send(to.ID.Rank, nil) {
			Step(a, b)
		}
		for len(to.Frames[from.ID.Rank]) == 0 {
			Step(a, b)
		}
		delete(to.Frames, from.ID.Rank)
	}
}

// fallAsleep polls, as the engine does, until the rank is armed and its descriptor is not readable.
func (r *Rank) fallAsleep() bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); r.Transport.Poll() {
		if r.Transport.Arm() && !r.Readable(0) {
			return true
		}
		r.Transport.Disarm()
	}
	return false
}

// patience is how long a test waits for what must come.
const patience = time.Minute

// Sleep waits as idle engines do, and fails the test if none of the ranks would ever wake.
func Sleep(ranks ...*Rank) {
	var fds []unix.PollFd
	for _, r := range ranks {
		defer r.Transport.Disarm()
		if !r.Transport.Arm() {
			return
		}
		if _, notifies := r.Transport.(transport.Notifier); notifies && r.Readable(0) {
			return
		}
		fds = append(fds, r.pollSet()...)
	}
	if n, err := unix.Poll(fds, int(patience.Milliseconds())); n == 0 && err == nil {
		ranks[0].t.Fatal("no rank woke")
	}
}

func (r *Rank) pollSet() (fds []unix.PollFd) {
	for _, fd := range transport.Descriptors(r.Transport) {
		fds = append(fds, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	return fds
}

// Step polls each rank, and sleeps if none has moved a byte.
func Step(ranks ...*Rank) {
	moved := false
	for _, r := range ranks {
		moved = r.Transport.Poll() || moved
	}
	if !moved {
		Sleep(ranks...)
	}
}

// Readable reports whether the rank's descriptor is readable, or becomes so within wait.
func (r *Rank) Readable(wait time.Duration) bool {
	if notifier, ok := r.Transport.(transport.Notifier); ok {
		return len(notifier.Ready()) > 0 // no kernel lies between the ranks, so nothing comes later
	}
	fds := r.pollSet()
	for {
		n, err := unix.Poll(fds, int(wait.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// Send offers a whole frame to a peer, and reports whether it was taken.
func (r *Rank) Send(peer int, payload []byte) bool {
	h := transport.Header{Kind: Whole, Length: uint32(len(payload))}
	return r.Transport.Send(peer, &h, payload, false) == transport.Taken
}
