package wire

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/gompi-hpc/gompi/internal/net/framed"
)

// The vectors of docs/internals/server-protocol.md.
var vectors = map[string]*Message{
	"0000000608013a020803":             {Id: 1, Body: &Message_Locate{Locate: &Locate{Node: 3}}},
	"0000000608011202085b":             {Id: 1, Body: &Message_Reply{Reply: &Reply{Status: -46}}},
	"0000000ca201091203302d3318022001": {Body: &Message_Ending{Ending: &Ending{Ranks: "0-3", How: Ending_NEVER_STARTED, Run: 1}}},
}

func decode(frame []byte) (*Message, error) {
	m := new(Message)
	return m, Format.Read(bufio.NewReader(bytes.NewReader(frame)), m)
}

func TestVectors(t *testing.T) {
	for text, m := range vectors {
		frame, err := Encode(m)
		if got := hex.EncodeToString(frame); err != nil || got != text {
			t.Errorf("%v encodes as %s, %v; want %s", m, got, err, text)
		}
		if got, err := decode(frame); err != nil || !proto.Equal(got, m) {
			t.Errorf("%s decodes as %v, %v", text, got, err)
		}
	}
}

func TestBadFrames(t *testing.T) {
	for frame, want := range map[string]error{
		"": io.EOF, "\x00\x00": io.ErrUnexpectedEOF, "\x10\x00\x00\x00x": io.ErrUnexpectedEOF, "\x10\x00\x00\x01": framed.ErrTooLarge,
	} {
		if _, err := decode([]byte(frame)); !errors.Is(err, want) {
			t.Errorf("%q gives %v, want %v", frame, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for text := range vectors {
		frame, _ := hex.DecodeString(text)
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, err := decode(frame)
		if err != nil {
			return
		}
		again, _ := Encode(m)
		if got, err := decode(again); err != nil || !proto.Equal(got, m) {
			t.Errorf("%v comes back as %v, %v", m, got, err)
		}
	})
}
