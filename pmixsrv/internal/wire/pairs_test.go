package wire

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

func randomFence(r *rand.Rand) *Message {
	text := func() []byte { return []byte(strings.Repeat(string(rune(r.IntN(40))), []int{0, 1, 5, 200}[r.IntN(4)])) }
	f := &Fence{Id: &FenceID{Signature: r.Uint64()}, Depth: r.Uint32N(2), ContextId: r.Uint64N(2)}
	for range r.IntN(2) {
		f.Data = append(f.Data, &RankData{Values: text()})
	}
	for range r.IntN(5) {
		f.Pairs = append(f.Pairs, &Pair{Key: text(), Value: text()})
	}
	if r.IntN(2) == 0 {
		return &Message{Body: &Message_Arrive{Arrive: f}}
	}
	return &Message{Body: &Message_Release{Release: f}}
}

// A server of an earlier release leaves the pairs to protobuf, both ways.
func TestEncodedPairsAreWhatProtobufReadsAndWrites(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		body, _ := proto.Marshal(randomFence(r))
		switch r.IntN(4) {
		case 0:
			body[r.IntN(len(body))] = byte(r.IntN(32))
		case 1: // protobuf merges two messages
			more, _ := proto.Marshal(randomFence(r))
			body = append(body, more...)
		}
		got, want := new(Message), new(Message)
		err, wantErr := unmarshal(body, got), proto.Unmarshal(body, want)
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("%x gives %v, but from protobuf %v", body, err, wantErr)
		}
		if f := cmp.Or(got.GetArrive(), got.GetRelease()); f != nil && err == nil {
			var pairs, wantPairs []string
			for key, value := range f.EncodedPairs().All() {
				pairs = append(pairs, key, value)
			}
			for _, pair := range cmp.Or(want.GetArrive(), want.GetRelease()).GetPairs() {
				wantPairs = append(wantPairs, string(pair.Key), string(pair.Value))
			}
			if !slices.Equal(pairs, wantPairs) || f.EncodedPairs().Len() != len(pairs)/2 {
				t.Fatalf("%x has the pairs %q, want %q", body, pairs, wantPairs)
			}
		}
		if err == nil && !proto.Equal(knownFields(t, got), knownFields(t, want)) {
			t.Fatalf("%x is passed on as %v, want %v", body, got, want)
		}
	}
}

// knownFields returns what protobuf would read if m were sent.
func knownFields(t *testing.T, m *Message) *Message {
	read := new(Message)
	body, err := proto.Marshal(m)
	if err == nil {
		err = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, read)
	}
	if err != nil {
		t.Fatal(err)
	}
	return read
}
