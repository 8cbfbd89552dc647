package pmix

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var sampleHandshake = Handshake{"native", 1000, 100, Proc{"job", 7}, "4.2.2rc2", Format{V41, true}, "hash"}

func TestHandshakeInEitherByteOrder(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		payload := order.AppendUint32(order.AppendUint32([]byte("native\x00\x00\x00\x00\x08"), 1000), 100)
		payload = append(payload, "\x00job\x00\x00\x00\x00\x074.2.2rc2\x00v41\x00\x02hash\x00extra"...)
		r := bytes.NewReader(append(Frame{-1, handshakeTag, payload}.appendIn(order, nil), "next"...))
		if got, err := ReadHandshake(r); got != sampleHandshake || err != nil || r.Len() != len("next") {
			t.Errorf("%v: got %+v, %v, with %d bytes left", order, got, err, r.Len())
		}
	}
}

func TestBadHandshakes(t *testing.T) {
	changed := func(change func(*Handshake)) []byte {
		h := sampleHandshake
		change(&h)
		return h.Append(nil)
	}
	for name, c := range map[string]struct {
		input []byte
		want  error
	}{
		"HTTP":           {[]byte("GET / HTTP/1.1\r\n\r\n"), ErrMalformed},
		"cut short":      {sampleHandshake.Append(nil)[:30], io.ErrUnexpectedEOF},
		"too long":       {changed(func(h *Handshake) { h.Store = strings.Repeat("x", MaxHandshake) })[:headerSize], ErrLimit},
		"long namespace": {changed(func(h *Handshake) { h.Proc.Namespace = strings.Repeat("x", 256) }), ErrLimit},
		"old dialect":    {changed(func(h *Handshake) { h.Format.Dialect = "v21" }), StatusUnsupported},
	} {
		if _, err := ReadHandshake(bytes.NewReader(c.input)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestVersionAtLeast(t *testing.T) {
	for version, want := range map[string]bool{"4.2.4": true, "4.2.3rc9": false, "4.10.0": true, "5": true, "3.9.9": false, "": false} {
		if got := (Handshake{Version: version}).VersionAtLeast(4, 2, 4); got != want {
			t.Errorf("%q: got %v", version, got)
		}
	}
}

func TestFrames(t *testing.T) {
	if got, want := string(Frame{2, 101, []byte("ab")}.Append(nil)), "\x00\x00\x00\x02\x00\x00\x00\x65\x00\x00\x00\x02\x00\x00\x00\x00ab"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	large := Frame{1, 2, bytes.Repeat([]byte("abc"), 100_000)}
	if got, err := ReadFrame(bytes.NewReader(large.Append(nil))); err != nil || !bytes.Equal(got.Payload, large.Payload) {
		t.Errorf("a large frame came back changed, with error %v", err)
	}
	header := Frame{}.Append(nil)
	for length, want := range map[uint32]error{MaxPayload: io.ErrUnexpectedEOF, MaxPayload + 1: ErrLimit} {
		binary.BigEndian.PutUint32(header[8:], length)
		if _, err := ReadFrame(bytes.NewReader(header)); !errors.Is(err, want) {
			t.Errorf("length %d: got %v, want %v", length, err, want)
		}
	}
}

func FuzzConnection(f *testing.F) {
	f.Add(Frame{1, FirstTag, []byte("payload")}.Append(sampleHandshake.Append(nil)))
	f.Fuzz(func(t *testing.T, input []byte) {
		r := bytes.NewReader(input)
		h, err := ReadHandshake(r)
		if err != nil {
			return
		}
		if again, err := ReadHandshake(bytes.NewReader(h.Append(nil))); again != h && !errors.Is(err, ErrLimit) {
			t.Errorf("%+v came back as %+v, %v", h, again, err)
		}
		if frame, err := ReadFrame(r); err == nil && len(frame.Payload) > len(input) {
			t.Errorf("a payload of %d bytes from %d", len(frame.Payload), len(input))
		}
	})
}

func TestFindTarget(t *testing.T) {
	env := map[string]string{
		EnvNamespace: "job", EnvRank: "3", EnvBufferType: "PMIX_BFROP_BUFFER_FULLY_DESC",
		"PMIX_SERVER_URI3": "old.0;tcp4://127.0.0.1:3", "PMIX_SERVER_URI41": "new.0;tcp6://[::1]:41",
	}
	getenv := func(name string) string { return env[name] }
	want := Target{netip.MustParseAddrPort("[::1]:41"), Proc{"job", 3}, Format{V41, true}}
	if got, err := FindTarget(getenv); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	for name, bad := range map[string]string{EnvRank: "-1", "PMIX_SERVER_URI41": "x.0;usock:///a", EnvNamespace: ""} {
		good := env[name]
		env[name] = bad
		if _, err := FindTarget(getenv); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%q: got %v", name, bad, err)
		}
		env[name] = good
	}
}

// dialScripted connects a client to a socket whose server side the test plays.
func dialScripted(t *testing.T, answer []byte, onEvent func(Event)) (*Client, net.Conn, error) {
	t.Helper()
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	accepted := make(chan net.Conn, 1)
	go func() {
		conn, _ := listener.Accept()
		if h, err := ReadHandshake(conn); err != nil || !h.IsGo() {
			t.Errorf("handshake %+v, %v", h, err)
		}
		_, _ = conn.Write(answer)
		accepted <- conn
	}()
	c, err := Dial(t.Context(), Target{Address: netip.MustParseAddrPort(listener.Addr().String()), Format: formats[0]}, onEvent)
	server := <-accepted
	t.Cleanup(func() { _ = server.Close() })
	return c, server, err
}

func TestDialReturnsTheRefusal(t *testing.T) {
	if _, _, err := dialScripted(t, AppendRefusal(nil, StatusBadCredential), nil); !errors.Is(err, StatusBadCredential) {
		t.Errorf("got %v", err)
	}
}

func TestRequestsWaitIndependently(t *testing.T) {
	events := make(chan Event, 1)
	c, server, err := dialScripted(t, AppendAccept(nil, 5), func(ev Event) { events <- ev })
	if err != nil {
		t.Fatal(err)
	}
	start := func(ctx context.Context) (uint32, chan error) {
		result := make(chan error, 1)
		go func() { result <- c.Fence(ctx, nil, nil) }()
		request, err := ReadFrame(server)
		if err != nil || request.Peer != 5 {
			t.Fatalf("request %+v, %v", request, err)
		}
		return request.Tag, result
	}
	send := func(tag uint32, e *Encoder) { _, _ = server.Write(Frame{Tag: tag, Payload: e.Payload()}.Append(nil)) }

	ctx, cancel := context.WithCancel(t.Context())
	abandonedTag, abandoned := start(ctx)
	_, unanswered := start(t.Context())
	refusedTag, refused := start(t.Context())
	cancel()
	if err := <-abandoned; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled request gave %v", err)
	}
	event := RanksEvent(EventRanksFailed, "job", "1", "killed")
	send(abandonedTag, formats[0].NewEncoder().Status(StatusOK))
	send(TagEvent, formats[0].NewEncoder().Event(event))
	send(refusedTag, formats[0].NewEncoder().Status(StatusProcAborted).Text("rank 1 is dead"))
	if err := <-refused; !errors.Is(err, StatusProcAborted) || err.Error() != "rank 1 is dead" {
		t.Errorf("the refused request gave %v", err)
	}
	if diff := cmp.Diff(event, <-events); diff != "" {
		t.Error(diff)
	}
	_ = server.Close()
	if err := <-unanswered; !errors.Is(err, ErrDisconnected) {
		t.Errorf("the unanswered request gave %v", err)
	}
}
