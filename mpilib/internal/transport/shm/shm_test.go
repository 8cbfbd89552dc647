package shm

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
)

func TestConformance(t *testing.T) {
	transporttest.Run(t, Driver, func(encoded []byte) []byte {
		encoded[addressSize-1]++ // the token comes last
		return encoded
	})
}

type rank struct {
	*transporttest.Rank
	*Transport
}

func (r rank) send(payload []byte) bool { return r.Rank.Send(0, payload) }

// star returns ranks with real sockets and memfds, each linked to rank 0. Their inboxes are the narrow ones.
func star(t testing.TB, n int) (ranks []rank) {
	narrow := Driver
	narrow.Open = func(engine transport.Engine, config transport.Config) (transport.Transport, error) {
		config.LocalRanks = fewRanks + 1
		return open(engine, config)
	}
	for _, r := range transporttest.Star(t, narrow, n) {
		ranks = append(ranks, rank{r, r.Transport.(*Transport)})
	}
	return ranks
}

// The payloads are full of words that a slot will have as its mark one lap later.
func TestFramesKeepTheirOrderAcrossRingsAndLaps(t *testing.T) {
	ranks, rng := star(t, fastRings+3), rand.New(rand.NewPCG(1, 2))
	sent := map[int][][]byte{}
	for range 8000 {
		from := 1 + rng.IntN(len(ranks)-1)
		payload := make([]byte, []int{0, 8, 16, 17, maxFastPayload, maxFastPayload + 1, 3000, maxPayload}[rng.IntN(8)])
		l := ranks[from].links.Get(0)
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
		if rng.IntN(2) == 0 {
			if h, payload := ranks[0].Peek(from, 1); h != nil {
				ranks[0].Deliver(from, h, payload)
				ranks[0].Skip(from, len(payload))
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
		if got := ranks[0].Frames[from]; !slices.EqualFunc(got, want, hasPayload) {
			t.Errorf("rank %d sent %d frames; %d arrived, or they differ", from, len(want), len(got))
		}
	}
	if n := len(ranks[0].fast); n != fastRings || len(ranks[0].Losses) > 0 {
		t.Errorf("%d fast rings are in use, and the links lost are %v", n, ranks[0].Losses)
	}
}

func hasPayload(f transporttest.Frame, payload []byte) bool { return bytes.Equal(f.Payload, payload) }

func TestARankThatDiesWritingBlocksNobody(t *testing.T) {
	ranks := star(t, 3)
	ranks[1].send([]byte("last words"))
	ranks[1].links.Get(0).box.inboxWriter.Store(1 + 1)
	ranks[1].Rank.Close()
	if ranks[2].send(nil) {
		t.Fatal("two ranks wrote to the inbox at once")
	}
	ranks[0].FindDead()
	ranks[0].Poll()
	ranks[2].send([]byte("still here"))
	ranks[0].Poll()
	if r := ranks[0]; len(r.Frames[1]) != 1 || len(r.Frames[2]) != 1 || len(r.Losses) != 1 || r.Losses[1] == nil {
		t.Errorf("got %v, and lost %v", r.Frames, r.Losses)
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
		if err := ranks[1].Dial(t.Context(), procid.ID{}, a.encode()); err == nil || !strings.Contains(err.Error(), want) {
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
		r := transporttest.NewRecorder(0)
		box := mailboxIn(heapRegion(mailboxSize(fastRingSize)))
		reader := &Transport{engine: r, config: transport.Config{Size: 3}, own: box, inbox: box.inbox()}
		for _, ring := range []ring{box.inbox(), box.fastRing(0)} {
			copy(ring.data[4:], data)
			for position := uint64(0); position < min(uint64(len(data)), ring.size); position += slotSize {
				ring.slot(position).mark.Store(markOf(position))
			}
		}
		for reader.Poll() {
			continue
		}
		for from, frames := range r.Frames {
			if from < 1 || from > 2 || slices.ContainsFunc(frames, func(f transporttest.Frame) bool {
				return f.Header.Kind != transport.Data && len(f.Payload) > maxPayload
			}) {
				t.Errorf("delivered a frame from rank %d, or one over the limit", from)
			}
		}
	})
}
