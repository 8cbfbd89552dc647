package wire

import (
	"iter"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// A PMI barrier brings every rank's pairs to every node. Decoding a million of them, only to encode
// them again for the next level of the tree, would cost many times their size. So a Fence holds its
// pairs as they were sent, among what protobuf calls unknown fields, and its field Pairs stays empty.

// Field numbers of wire.proto.
const (
	arriveField, releaseField = 23, 24 // in a Message
	pairsField                = 3      // in a Fence
	keyField, valueField      = 1, 2   // in a Pair
)

// Pairs is a list of pairs, encoded as in a Fence. Two are joined by concatenation. Its bytes must not be changed.
type Pairs []byte

// EncodePairs encodes a list.
func EncodePairs(list []*Pair) (p Pairs) {
	for _, pair := range list {
		p = p.Add(pair.Key, pair.Value)
	}
	return p
}

// Add appends a pair.
func (p Pairs) Add(key, value []byte) Pairs {
	return appendField(p, pairsField, appendField(appendField(nil, keyField, key), valueField, value))
}

// All yields each key and value, in order. They share p's memory.
func (p Pairs) All() iter.Seq2[string, string] {
	text := func(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
	return func(yield func(key, value string) bool) {
		key, value, rest, found := cutPair(p)
		for found && yield(text(key), text(value)) {
			key, value, rest, found = cutPair(rest)
		}
	}
}

// Len counts the pairs.
func (p Pairs) Len() (n int) {
	for range p.All() {
		n++
	}
	return n
}

// EncodedPairs returns the pairs of a fence that has been read, or has been given some.
func (f *Fence) EncodedPairs() Pairs { return Pairs(f.ProtoReflect().GetUnknown()) }

// SetEncodedPairs makes p the pairs that f is sent with.
func (f *Fence) SetEncodedPairs(p Pairs) { f.ProtoReflect().SetUnknown([]byte(p)) }

// unmarshal is proto.Unmarshal, except that it leaves a fence's pairs encoded.
func unmarshal(body []byte, into proto.Message) error {
	rest, pairs := withoutPairs(body)
	if err := proto.Unmarshal(rest, into); err != nil {
		return err
	}
	m, _ := into.(*Message)
	for _, f := range []*Fence{m.GetArrive(), m.GetRelease()} {
		if f != nil {
			f.SetEncodedPairs(append(pairs, EncodePairs(f.Pairs)...)) // another encoder may have put some elsewhere
			f.Pairs = nil
		}
	}
	return nil
}

// withoutPairs takes the first run of pairs out of a message that is just an arrival or a release.
func withoutPairs(message []byte) (rest []byte, pairs Pairs) {
	number, _, _ := protowire.ConsumeTag(message)
	fence, after, found := cutField(message, number)
	if !found || len(after) > 0 || number != arriveField && number != releaseField {
		return message, nil
	}
	start := 0
	for {
		field, _, length := protowire.ConsumeField(fence[start:])
		if length < 0 { // the end, or a fault for protobuf to name
			return message, nil
		}
		if field == pairsField {
			break
		}
		start += length
	}
	for after, found = fence[start:], true; found; {
		_, _, after, found = cutPair(after)
	}
	end := len(fence) - len(after)
	return appendField(nil, number, append(fence[:start:start], after...)), fence[start:end:end]
}

// cutPair cuts a pair off the start of b. Without one, rest is b.
func cutPair(b []byte) (key, value, rest []byte, found bool) {
	pair, rest, found := cutField(b, pairsField)
	key, pair, _ = cutField(pair, keyField) // an empty key or value may be left out
	value, pair, _ = cutField(pair, valueField)
	if !found || len(pair) > 0 {
		return nil, nil, b, false
	}
	return key, value, rest, true
}

// cutField cuts a field of bytes, with that number, off the start of b. Without one, rest is b.
func cutField(b []byte, number protowire.Number) (content, rest []byte, found bool) {
	field, kind, tagLength := protowire.ConsumeTag(b)
	if tagLength < 0 || field != number || kind != protowire.BytesType {
		return nil, b, false
	}
	content, length := protowire.ConsumeBytes(b[tagLength:])
	if length < 0 {
		return nil, b, false
	}
	return content, b[tagLength+length:], true
}

func appendField(b []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), content)
}
