package wire

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"testing"
)

func TestAStreamArrivesWholeInBoundedMessages(t *testing.T) {
	a, b := net.Pipe()
	near, far := NewConn(a), NewConn(b)

	defer near.Close()
	defer far.Close()
	sent := make([]byte, 3*ChunkSize+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	out, in := NewStream(near, 7, Head), NewStream(far, 7, Head)
	buffer := bytes.Clone(sent)
	if _, err := out.Write(buffer); err != nil { // with nobody reading yet
		t.Fatal(err)
	}
	clear(buffer)
	out.Close()
	for ended := false; !ended; {
		m, err := far.Receive()
		if data := m.GetRelay().GetData(); err != nil || m.Job != 7 || m.GetRelay().GetNode() != Head || len(data) > ChunkSize {
			t.Fatalf("job %d, %d bytes: %v", m.Job, len(data), err)
		}
		in.Deliver(m.GetRelay().Data)
		ended = len(m.GetRelay().Data) == 0
	}
	if got, err := io.ReadAll(in); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d of %d bytes: %v", len(got), len(sent), err)
	}
	if _, err := out.Read(buffer); !errors.Is(err, net.ErrClosed) {
		t.Errorf("reading a closed stream gave %v", err)
	}
}
