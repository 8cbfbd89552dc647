package conversation

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// The vectors here are those of docs/internals/slurm-protocol.md.
const headParams = "step=41.0\x00token=00ff\x00nodes=n[1-2]\x00ranks=0,2\x00ranks=1\x00env=A=b=c\x00end=\x00"

func TestParams(t *testing.T) {
	b, err := ReadParams(strings.NewReader(headParams))
	if err != nil {
		t.Fatal(err)
	}
	got := []any{b.Text("step"), b.Lists("ranks"), b.All("env"), b.Err()}
	if want := []any{"41.0", [][]int{{0, 2}, {1}}, []string{"A=b=c"}, nil}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for key, want := range map[string]string{"ranks": `"ranks" 2 times`, "absent": `"absent" 0 times`, "step": `bad number "41.0"`} {
		b.err = nil
		b.Number(key)
		if b.Err() == nil || !strings.Contains(b.Err().Error(), want) {
			t.Errorf("Number(%q): got %v, want %s", key, b.Err(), want)
		}
	}
}

func TestTruncatedParamsAreRefused(t *testing.T) {
	const params = "path=/tmp/x\x00env=end=\x00end=\x00"
	for size := range len(params) {
		if _, err := ReadParams(strings.NewReader(params[:size])); err == nil {
			t.Errorf("%q was accepted", params[:size])
		}
	}
}

func FuzzParams(f *testing.F) {
	f.Add(headParams)
	f.Add("ranks=-1,99999999999\x00end=\x00")
	f.Fuzz(func(t *testing.T, text string) {
		b, err := ReadParams(strings.NewReader(text))
		if err != nil {
			return
		}
		for _, list := range b.Lists("ranks") {
			for _, rank := range list {
				if rank < 0 {
					t.Errorf("rank %d", rank)
				}
			}
		}
	})
}

func TestParseStep(t *testing.T) {
	for value, want := range map[string]Step{
		"1 41.0 60001 00ff ":       {"41.0", "60001", "00ff", ""},
		"1 41.0 60001 00ff n[1-4]": {"41.0", "60001", "00ff", "n[1-4]"},
	} {
		if got, err := ParseStep(value); got != want || err != nil {
			t.Errorf("%q: got %v, %v", value, got, err)
		}
	}
	for value, want := range map[string]string{"": "did not set", "2 41.0 60001 00ff": `version "2"`, "1 41.0 00ff": "too few"} {
		if _, err := ParseStep(value); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "00ff") {
			t.Errorf("%q: got %v, want %s", value, err, want)
		}
	}
}

func TestAnswer(t *testing.T) {
	got := Answer([]string{"KEEP=1", "OLD=1", "SET=1"}, []string{"SET=2", "KEEP=1", "NEW="})
	const want = "NEW=\x00OLD\x00SET=2\x00"
	if size := binary.NativeEndian.Uint32(got); size != 15 || string(got[4:]) != want {
		t.Errorf("got %q, want 15 and %q", got, want)
	}
}

func TestChannel(t *testing.T) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET, 0)
	if err != nil {
		t.Fatal(err)
	}
	plugin := ends[0]
	c, err := NewChannel(os.NewFile(uintptr(ends[1]), "channel"))
	if err != nil {
		t.Fatal(err)
	}
	c.Send("info %s", strings.Repeat("x", 10000))
	if n, err := unix.Read(plugin, make([]byte, 20000)); n != maxMessage {
		t.Errorf("the plugin read %d bytes, %v", n, err)
	}
	if err := errors.Join(unix.Sendmsg(plugin, []byte("task 3 99"), unix.UnixRights(0), nil, 0), unix.Close(plugin)); err != nil {
		t.Fatal(err)
	}
	if message, socket, err := c.Receive(); message != "task 3 99" || socket == nil || err != nil {
		t.Errorf("got %q, %v, %v", message, socket, err)
	}
	if _, _, err := c.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v at the end", err)
	}
}
