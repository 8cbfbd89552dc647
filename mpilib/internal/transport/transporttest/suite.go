package transporttest

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Run checks what every transport must do, and each optional ability that this one has.
//
// A transport that admits peers by a token in its address gives wrongToken, which returns the
// same address with another token. One that checks Config.Secret gives nil.
func Run(t *testing.T, driver transport.Driver, wrongToken func(address []byte) []byte) {
	type test struct {
		name string
		run  func(*testing.T, transport.Driver)
	}
	tests := []test{
		{"ConstantsAreInRange", constantsAreInRange},
		{"FramesArriveWholeAndInOrder", framesArriveWholeAndInOrder},
		{"ManyPeersKeepTheirOwnOrder", manyPeersKeepTheirOwnOrder},
		{"HeldFramesLeaveWithNoFurtherCall", heldFramesLeave},
		{"SleepersAreWokenByFramesAndByRoom", sleepersAreWoken},
		{"LossComesAfterTheLastFrame", lossComesAfterTheLastFrame},
		{"DialFailsPromptly", dialFails},
		{"StrangersAreRefused", func(t *testing.T, driver transport.Driver) { strangersAreRefused(t, driver, wrongToken) }},
	}
	sample := Open(t, driver, 2)[0].Transport
	if _, ok := sample.(transport.Direct); ok {
		tests = append(tests, test{"Direct", peekAndSkip})
	}
	if _, ok := sample.(transport.Puller); ok {
		tests = append(tests, test{"Puller", pullChecksItsGuard})
	}
	if _, ok := sample.(transport.RDMA); ok {
		tests = append(tests, test{"RDMA/Transfers", transfersMoveTheRightBytes}, test{"RDMA/Loss", transfersEndWithTheirPeer}, test{"RDMA/Shutdown", shutdownEndsTransfers})
		tests = append(tests, test{"RDMA/LateWrites", writesOutlastTheirLink})
	}
	if _, ok := sample.(transport.Prober); ok {
		tests = append(tests, test{"Prober", findDeadFindsOnlyTheDead})
	}
	if _, ok := sample.(transport.Witness); ok {
		tests = append(tests, test{"Witness", witnessProvesOnlyAnEnd})
	}
	if _, ok := sample.(transport.Sharer); ok {
		tests = append(tests, test{"Sharer/Segments", segmentsAreShared}, test{"Sharer/Wake", wakeEndsASleep})
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { test.run(t, driver) })
	}
}

func constantsAreInRange(t *testing.T, driver transport.Driver) {
	tr := Open(t, driver, 2)[0].Transport
	l := tr.Limits()
	if l.Eager < transport.MinEager || l.Eager > transport.MaxWhole || l.Chunk < 1 || l.Chunk > transport.MaxData {
		t.Errorf("the limits are %+v", l)
	}
	if tr.Name() != driver.Name || len(tr.Address()) == 0 || tr.Poll() {
		t.Errorf("%q has the address %q, or moved bytes with no link", tr.Name(), tr.Address())
	}
}

// randomFrame has any header, since a transport must pass on kinds that it does not know.
func randomFrame(random *rand.Rand, limits transport.Limits, noise []byte) Frame {
	h := transport.Header{
		Context: random.Uint64(), Stamp: random.Uint64(), Source: random.Int32(), Tag: random.Int32(),
		Type: random.Uint32(), Width: random.Uint32(), Kind: transport.Kind(random.Uint32()), Lane: uint8(random.Uint32()),
		Length: uint32(min(random.IntN(1<<random.IntN(19)), limits.Eager)),
	}
	if h.Kind == transport.Data || random.IntN(20) == 0 {
		h.Kind, h.Stamp = transport.Data, 0
		h.Length = uint32(min(random.IntN(len(noise)/2), limits.Chunk))
	}
	return Frame{h, noise[random.IntN(len(noise)/2):][:h.Length]}
}

// stream sends random frames from each of the senders to one rank, and compares what arrives.
func stream(t *testing.T, to *Rank, senders []*Rank, frames int) {
	random := rand.New(rand.NewPCG(3, 4))
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	all := append([]*Rank{to}, senders...)
	sent := map[int][]Frame{}
	for range frames {
		from := senders[random.IntN(len(senders))]
		f := randomFrame(random, from.Transport.Limits(), noise)
		sent[from.ID.Rank] = append(sent[from.ID.Rank], f)
		more := random.IntN(4) > 0
		to.Expects = random.IntN(2) == 0
		for offer(t, from, to, f, more) != transport.Taken {
			Step(all...)
		}
	}
	for rank, want := range sent {
		for !hasAll(to.Frames[rank], want) {
			Step(all...)
		}
		for i, got := range to.Frames[rank] {
			got.Header.Sequence = 0
			if i >= len(want) || got.Header != want[i].Header || !bytes.Equal(got.Payload, want[i].Payload) {
				t.Fatalf("frame %d from rank %d is not what was sent: %+v", i, rank, got.Header)
			}
		}
	}
}

// offer sends a copy of f and then spoils it, since a transport may keep neither part.
func offer(t *testing.T, from, to *Rank, f Frame, more bool) transport.Result {
	payload := bytes.Clone(f.Payload)
	result := from.Transport.Send(to.ID.Rank, &f.Header, payload, more)
	f.Header = transport.Header{}
	clear(payload)
	if _, direct := from.Transport.(transport.Direct); direct && result == transport.Partial {
		t.Fatal("a direct transport took part of a frame")
	}
	return result
}

func hasAll(got, want []Frame) bool {
	last := len(want) - 1
	return len(got) > last && len(got[last].Payload) >= len(want[last].Payload)
}

func framesArriveWholeAndInOrder(t *testing.T, driver transport.Driver) {
	a, b := Crossed(t, driver)
	stream(t, b, []*Rank{a}, 1000)
	stream(t, a, []*Rank{b}, 100)
}

func manyPeersKeepTheirOwnOrder(t *testing.T, driver transport.Driver) {
	ranks := Star(t, driver, 5)
	stream(t, ranks[0], ranks[1:], 500)
}

// hasDevice reports whether a frame that was taken may need polls of its sender's, as a provider's manual progress does.
func hasDevice(r *Rank) bool {
	_, has := r.Transport.(transport.RDMA)
	return has
}

// sendBurst sends empty frames, each with more to follow.
func sendBurst(from, to *Rank, frames int) {
	for range frames {
		for from.Transport.Send(to.ID.Rank, &transport.Header{Kind: Whole}, nil, true) != transport.Taken {
			if !hasDevice(from) {
				from.t.Fatal("an empty link refused a short frame")
			}
			Step(from, to)
		}
	}
}

func heldFramesLeave(t *testing.T, driver transport.Driver) {
	a, b := Crossed(t, driver)
	Connect(a, b)
	awake := []*Rank{b}
	if hasDevice(a) {
		awake = append(awake, a)
	}
	const burst = 50
	for round := 1; round <= 20; round++ {
		sendBurst(a, b, burst)
		runtime.GC() // it must cope with whatever does the sending
		for len(b.Frames[0]) < round*burst {
			Step(awake...)
		}
	}
}

func sleepersAreWoken(t *testing.T, driver transport.Driver) {
	ranks := Star(t, driver, 2)
	reader, writer := ranks[0], ranks[1]
	Connect(writer, reader)
	if !reader.fallAsleep() {
		t.Fatal("an idle rank cannot sleep")
	}
	payload := make([]byte, writer.Transport.Limits().Eager)
	for writer.Send(0, payload) {
		continue
	}
	if !reader.Readable(patience) {
		t.Error("a frame did not wake its reader")
	}
	reader.Transport.Disarm()
	if reader.Transport.Arm() && !reader.Readable(patience) {
		t.Error("a rank may sleep with frames waiting")
	}
	reader.Transport.Disarm()

	if !writer.fallAsleep() {
		t.Fatal("a rank that waits for room cannot sleep")
	}
	defer writer.Transport.Disarm()
	for deadline := time.Now().Add(patience); !writer.Readable(0); reader.Transport.Poll() {
		if time.Now().After(deadline) {
			t.Fatal("room did not wake the writer")
		}
	}
}

func lossComesAfterTheLastFrame(t *testing.T, driver transport.Driver) {
	ranks := Star(t, driver, 3)
	survivor := ranks[0]
	const frames = 100
	Connect(ranks[1], survivor)
	Connect(ranks[2], survivor)
	sendBurst(ranks[1], survivor, frames)
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(ranks[1].Close)
	if !hasDevice(survivor) { // otherwise it waits for the survivor to confirm its frames
		closing.Wait()
	}
	for deadline := time.Now().Add(patience); survivor.Losses[1] == nil; survivor.Transport.Poll() {
		if prober, ok := survivor.Transport.(transport.Prober); ok {
			prober.FindDead()
		}
		if time.Now().After(deadline) {
			t.Fatal("the loss was never reported")
		}
	}
	if got := len(survivor.Frames[1]); got != frames {
		t.Errorf("%d frames came before the loss, want %d", got, frames)
	}
	sendBurst(ranks[2], survivor, 1)
	for len(survivor.Frames[2]) == 0 && len(survivor.Losses) == 1 {
		Step(survivor, ranks[2])
	}
	if len(survivor.Losses) > 1 {
		t.Errorf("it also lost another link: %v", survivor.Losses)
	}
}

func dialFails(t *testing.T, driver transport.Driver) {
	ranks := Open(t, driver, 2)
	caller, called := ranks[0], ranks[1]
	if caller.Transport.Dial(t.Context(), called.ID, []byte("?")) == nil {
		t.Error("it dialled a malformed address")
	}
	caller.refuses = true
	if caller.dial(called) == nil {
		t.Error("Dial succeeded although the engine refused the link")
	}
}

// The stranger claims to be rank 1, and knows where rank 0 listens, but has neither the key nor the token.
func strangersAreRefused(t *testing.T, driver transport.Driver, wrongToken func([]byte) []byte) {
	ranks := Open(t, driver, 2)
	called, member := ranks[0], ranks[1]
	stranger := openRank(t, driver, 1, 2, "another step's key")
	address := called.Transport.Address()
	if wrongToken != nil {
		address = wrongToken(bytes.Clone(address))
	}
	if stranger.Transport.Dial(t.Context(), called.ID, address) == nil {
		t.Fatal("a stranger's Dial succeeded")
	}
	if called.links() > 0 || stranger.links() > 0 {
		t.Fatal("a stranger's link was attached")
	}
	if err := member.dial(called); err != nil {
		t.Errorf("after a stranger, the real rank was refused: %v", err)
	}
}
