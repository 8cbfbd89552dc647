package hello

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/proto/version"
)

func rank(index int, host string) Hello {
	return Hello{Rank, procid.ID{Job: "gompi.41.0", Rank: index}, host, "0.1.0", version.Range{Oldest: 1, Newest: 2}, false, 64}
}

// The vectors of docs/internals/connections.md. The proof was computed with another HMAC implementation.
func TestVectors(t *testing.T) {
	pad := func(text string, n int) string { return text + strings.Repeat("\x00", n-len(text)) }
	want := "gompi\x00\r\n" + "\x00\x01\x00\x02" + "\x00\x40\x01\x00" + "\x00\x00\x00\x03" +
		pad("0.1.0", 32) + pad("n2", 64) + pad("gompi.41.0", 256) + pad("", 32)
	encoded := rank(3, "n2").Encode()
	if string(encoded[:]) != want {
		t.Errorf("got %q", encoded[:])
	}
	if got, err := Decode(encoded); err != nil || got != rank(3, "n2") {
		t.Errorf("decoded %#v, %v", got, err)
	}
	both := transcript{*encoded, *encoded}
	if got := hex.EncodeToString(both.proof(Key{}, "dialer")); got != "7e1d959076522ba79dd56ffd2fd750fab925efb9345d4a4f6f481aab3f372979" {
		t.Errorf("the proof is %s", got)
	}
}

type outcome struct {
	peer     Hello
	protocol uint16
	err      error
}

// shake also returns all that the dialer sent.
func shake(dialer, listener Hello, dialerKey, listenerKey Key) (dialed, answered outcome, sent []byte) {
	a, b := net.Pipe()
	var record bytes.Buffer
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer b.Close()
		answered.peer, answered.protocol, answered.err = Answer(wire{io.TeeReader(b, &record), b}, listener, func(Hello) Key { return listenerKey }, nil)
	}()
	greeting, err := Greet(a, dialer, dialerKey)
	dialed.err = err
	if err == nil {
		dialed.peer = greeting.Peer
		dialed.protocol, dialed.err = greeting.Confirm()
	}
	a.Close()
	<-done
	return dialed, answered, record.Bytes()
}

type wire struct {
	io.Reader
	io.Writer
}

func TestCompatibleReleasesAgree(t *testing.T) {
	key, old, recent := NewKey(), rank(0, "n1"), rank(3, "n2")
	recent.Release, recent.Protocols = "0.9.0", version.Range{Oldest: 2, Newest: 5}
	dialed, answered, sent := shake(old, recent, key, key)
	if dialed != (outcome{recent, 2, nil}) || answered != (outcome{old, 2, nil}) {
		t.Errorf("got %+v and %+v", dialed, answered)
	}
	if bytes.Contains(sent, key[:]) {
		t.Error("the key travelled")
	}
}

func TestBothSidesNameAMismatchAlike(t *testing.T) {
	for want, change := range map[string]func(*Hello){
		"rank 0 on n1 has gompi 0.1.0 (protocol 1-2) but rank 3 on n2 has gompi 9.0.0 (protocol 7); use releases that share a protocol": func(h *Hello) {
			h.Release, h.Protocols = "9.0.0", version.Range{Oldest: 7, Newest: 7}
		},
		"rank 0 on n1 is 64-bit little-endian but rank 3 on n2 is 64-bit big-endian; run all ranks with one byte order and word size":    func(h *Hello) { h.BigEndian = true },
		"rank 0 on n1 is 64-bit little-endian but rank 3 on n2 is 32-bit little-endian; run all ranks with one byte order and word size": func(h *Hello) { h.WordBits = 32 },
	} {
		key, odd := NewKey(), rank(3, "n2")
		change(&odd)
		dialed, answered, _ := shake(odd, rank(0, "n1"), key, key)
		for _, err := range []error{dialed.err, answered.err} {
			if _, ok := errors.AsType[*MismatchError](err); !ok || err.Error() != want {
				t.Errorf("got %v\nwant %s", err, want)
			}
		}
	}
}

func TestAStrangerCannotRaiseAVersionAlarm(t *testing.T) {
	stranger := rank(3, "n2")
	stranger.Protocols = version.Range{Oldest: 7, Newest: 7}
	dialed, answered, _ := shake(stranger, rank(0, "n1"), NewKey(), NewKey())
	if _, alarm := errors.AsType[*MismatchError](answered.err); alarm || answered.err == nil || !errors.Is(dialed.err, ErrWrongKey) {
		t.Errorf("the dialer got %v and the listener %v", dialed.err, answered.err)
	}
}

func FuzzAnswer(f *testing.F) {
	key := Key{1}
	_, _, recorded := shake(rank(3, "n2"), rank(0, "n1"), key, key)
	f.Add(recorded) // a replay
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Add(rank(3, "n2\ngompi: forged").Encode()[:])
	f.Fuzz(func(t *testing.T, data []byte) {
		peer, _, err := Answer(wire{bytes.NewReader(data), io.Discard}, rank(0, "n1"), func(Hello) Key { return key }, func() error {
			t.Error("a dialer without the key was accepted")
			return nil
		})
		if err == nil || strings.ContainsAny(peer.String()+peer.Release, "\r\n\x1b") {
			t.Errorf("got %q, %v", peer, err)
		}
	})
}

func TestAKeyNeverPrints(t *testing.T) {
	if got := fmt.Sprintf("%v %+v", NewKey(), struct{ K Key }{NewKey()}); got != "[key] {K:[key]}" {
		t.Errorf("got %s", got)
	}
}

func TestARankOfProtocol1IsRefusedOnlyByRanks(t *testing.T) {
	old := New(Rank, procid.ID{}, "n1")
	old.Protocols = version.Range{Oldest: 1, Newest: 1}
	for role, refused := range map[Role]bool{Rank: true, Server: false, Head: false} {
		if _, err := Agree(New(role, procid.ID{}, "n2"), old); (err != nil) != refused {
			t.Errorf("role %d: %v", role, err)
		}
	}
}
