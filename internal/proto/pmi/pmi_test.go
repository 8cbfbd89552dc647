package pmi

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func readV1(text string) (Message, error) { return ReadV1(bufio.NewReader(strings.NewReader(text))) }
func readV2(text string) (Message, error) { return ReadV2(bufio.NewReader(strings.NewReader(text))) }

func TestVectors(t *testing.T) {
	for _, c := range []struct {
		read func(string) (Message, error)
		text string
		want Message
	}{
		{readV1, "cmd=barrier_in\n", New("barrier_in")},
		{readV1, " cmd=put  key=a value=b=c \n", New("put").With("key", "a").With("value", "b=c")},
		{readV1, "cmd=publish_name service=my  name port=\n", New("publish_name").With("service", "my  name").With("port", "")},
		{readV1, "mcmd=spawn\nexecname=a b=c\narg1= x\nendcmd\n", New("spawn").With("execname", "a b=c").With("arg1", " x")},
		{readV2, "14    cmd=kvs-fence;", New("kvs-fence")},
		{readV2, "    22cmd=put;v=a;;b=c;;;w=;", New("put").With("v", "a;b=c;").With("w", "")},
	} {
		got, err := c.read(c.text)
		if diff := cmp.Diff(c.want, got); diff != "" || err != nil {
			t.Errorf("%q: error %v, difference %s", c.text, err, diff)
		}
	}
}

func TestBadMessages(t *testing.T) {
	for _, c := range []struct {
		read func(string) (Message, error)
		text string
		want error
	}{
		{readV1, "", io.EOF},
		{readV1, "\n", ErrMalformed},
		{readV1, "key=a cmd=put\n", ErrMalformed},
		{readV1, "cmd=put", io.ErrUnexpectedEOF},
		{readV1, "mcmd=spawn\n", io.ErrUnexpectedEOF},
		{readV1, strings.Repeat("x", MaxMessage+1), ErrLimit},
		{readV1, "cmd=put" + strings.Repeat(" a=b", MaxFields+1) + "\n", ErrLimit},
		{readV1, "mcmd=spawn\n" + strings.Repeat("a="+strings.Repeat("x", 1000)+"\n", 300), ErrLimit},
		{readV2, "", io.EOF},
		{readV2, "-1    ", ErrMalformed},
		{readV2, "999999", ErrLimit},
		{readV2, "5     cmd=x", ErrMalformed},
		{readV2, "9     cmd=x;", io.ErrUnexpectedEOF},
	} {
		if _, err := c.read(c.text); !errors.Is(err, c.want) {
			t.Errorf("%.30q: got %v, want %v", c.text, err, c.want)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 2))
		word := func(alphabet string) string {
			w := make([]byte, random.IntN(9))
			for i := range w {
				w[i] = alphabet[random.IntN(len(alphabet))]
			}
			return string(w)
		}
		v1, v2 := New("c"+word("a_")), New("c"+word("a-"))
		for range random.IntN(6) {
			v1, v2 = v1.With("k"+word("ab"), word("ab=;(,")), v2.With("k"+word("ab"), word("a=;; \n"))
		}
		got1, err1 := readV1(string(v1.AppendV1(nil)))
		got2, err2 := readV2(string(v2.AppendV2(nil)))
		if diff := cmp.Diff([]Message{v1, v2}, []Message{got1, got2}); diff != "" {
			t.Fatalf("seed %d: errors %v and %v, difference %s", seed, err1, err2, diff)
		}
	}
}

func FuzzReadV1(f *testing.F) {
	f.Add("cmd=put kvsname=k key=a value=b c\n")
	f.Add("mcmd=spawn\nnprocs=2\nendcmd\n")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := readV1(text); err == nil && bytes.Count(m.AppendV1(nil), []byte("\n")) != 1 {
			t.Errorf("%+v is not one line", m)
		}
	})
}

func FuzzReadV2(f *testing.F) {
	f.Add("22    cmd=put;v=a;;b=c;;;w=;")
	f.Fuzz(func(t *testing.T, text string) {
		m, err := readV2(text)
		if err != nil {
			return
		}
		if again, err := readV2(string(m.AppendV2(nil))); !cmp.Equal(m, again) {
			t.Errorf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func TestClientKeepsRepliesInStep(t *testing.T) {
	near, far := net.Pipe()
	c, server := NewClient(near), bufio.NewReader(far)
	defer c.Close()
	start := func(ctx context.Context, command string) chan error {
		result := make(chan error, 1)
		go func() {
			_, err := c.Call(ctx, New(command), command+"_result")
			result <- err
		}()
		return result
	}
	expect := func(command string) {
		if m, err := ReadV1(server); m.Command != command {
			t.Fatalf("the server read %+v, %v; want %s", m, err, command)
		}
	}
	barrier := make(chan error, 1)
	go func() { barrier <- c.Barrier(t.Context()) }()
	expect("barrier_in")
	ctx, cancel := context.WithCancel(t.Context())
	abandoned := start(ctx, "put")
	expect("put")
	cancel()
	if err := <-abandoned; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled call gave %v", err)
	}
	next := start(t.Context(), "get")
	_, _ = io.WriteString(far, "cmd=put_result rc=0\n")
	expect("get")
	_, _ = io.WriteString(far, "cmd=barrier_out\n")
	if err := <-barrier; err != nil {
		t.Errorf("the barrier gave %v", err)
	}
	_, _ = io.WriteString(far, "cmd=get_result rc=-1\ncmd=abort exitcode=9\n")
	if err := <-next; !errors.Is(err, ErrRefused) {
		t.Errorf("the next call gave %v, want its own refusal", err)
	}
	if abort, ok := errors.AsType[*AbortError](c.Wait()); !ok || abort.Code != 9 {
		t.Errorf("the connection ended with %v", c.Wait())
	}
}
