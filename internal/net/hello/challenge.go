package hello

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
)

// Key is the secret that both sides prove. It prints as "[key]", so that no log can hold it.
type Key [32]byte

// NewKey returns a random key.
func NewKey() (k Key) {
	_, _ = rand.Read(k[:]) // never fails
	return k
}

// DeriveKey turns a secret of any length into a key for one purpose.
func DeriveKey(secret []byte, purpose string) Key {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(purpose))
	return Key(mac.Sum(nil))
}

func (Key) String() string { return "[key]" }

// ErrWrongKey means that the other side is a gompi process that cannot prove the key.
var ErrWrongKey = errors.New("the other side does not hold this job's key")

const accepted = 1

// transcript is the dialer's hello, then the listener's.
type transcript [2][Size]byte

func (t *transcript) proof(key Key, side string) []byte {
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(side))
	mac.Write(t[0][:])
	mac.Write(t[1][:])
	return mac.Sum(nil)
}

func (t *transcript) check(r io.Reader, key Key, side string) error {
	var got [sha256.Size]byte
	if _, err := io.ReadFull(r, got[:]); err != nil {
		return err
	}
	if !hmac.Equal(got[:], t.proof(key, side)) {
		return ErrWrongKey
	}
	return nil
}

func withNonce(h Hello) [Size]byte {
	b := h.Encode()
	_, _ = rand.Read(b[atNonce:]) // never fails
	return *b
}

// read refuses a foreign protocol at its first bytes, since the rest may never come.
func read(r io.Reader, b *[Size]byte) (Hello, error) {
	n, err := io.ReadAtLeast(r, b[:], len(magic))
	if err != nil {
		return Hello{}, err
	}
	if string(b[:len(magic)]) != magic {
		return Hello{}, ErrNotGompi
	}
	if _, err := io.ReadFull(r, b[n:]); err != nil {
		return Hello{}, err
	}
	return Decode(b)
}

// Greeting is a dialer's handshake in which only the listener has proved the key.
// A dialer that races addresses confirms one greeting and drops the others.
type Greeting struct {
	Peer Hello

	conn  io.ReadWriter
	self  Hello
	proof []byte
}

// Greet starts the dialer's side.
func Greet(conn io.ReadWriter, self Hello, key Key) (*Greeting, error) {
	t := transcript{withNonce(self)}
	if _, err := conn.Write(t[0][:]); err != nil {
		return nil, err
	}
	peer, err := read(conn, &t[1])
	if err != nil {
		return nil, err
	}
	if err := t.check(conn, key, "listener"); err != nil {
		return nil, err
	}
	return &Greeting{peer, conn, self, t.proof(key, "dialer")}, nil
}

// Confirm finishes the dialer's side and returns the agreed protocol.
func (g *Greeting) Confirm() (uint16, error) {
	if _, err := g.conn.Write(g.proof); err != nil {
		return 0, err
	}
	// Without this byte the dialer could not tell that the listener had given up waiting.
	var answer [1]byte
	_, readErr := io.ReadFull(g.conn, answer[:])
	protocol, err := Agree(g.self, g.Peer)
	if err == nil {
		err = readErr
	}
	return protocol, err
}

// Answer runs the listener's side. It calls proved, if not nil, just before it accepts the dialer.
// Any error but a *MismatchError comes from a stranger, and is no fault of the job.
func Answer(conn io.ReadWriter, self Hello, keyFor func(peer Hello) Key, proved func() error) (peer Hello, protocol uint16, err error) {
	var t transcript
	peer, err = read(conn, &t[0])
	if err != nil {
		return peer, 0, err
	}
	key := keyFor(peer)
	t[1] = withNonce(self)
	if _, err := conn.Write(append(t[1][:], t.proof(key, "listener")...)); err != nil {
		return peer, 0, err
	}
	if err := t.check(conn, key, "dialer"); err != nil {
		return peer, 0, err
	}
	if proved != nil {
		if err := proved(); err != nil {
			return peer, 0, err
		}
	}
	if _, err := conn.Write([]byte{accepted}); err != nil {
		return peer, 0, err
	}
	protocol, err = Agree(self, peer)
	return peer, protocol, err
}
