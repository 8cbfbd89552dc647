package rma

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"
)

// sampleMemory holds four uint16, each of whose bytes are equal, so that the
// vectors hold in either byte order.
func sampleMemory() *Memory { return &Memory{Bytes: []byte{1, 1, 2, 2, 3, 3, 4, 4}} }

const (
	from3    = "0700000000000000 03000000 " // window 7, origin 3
	oneRun   = " 0100000000000000 "
	element1 = " 0200000000000000 0200000000000000 "
	element3 = " 0600000000000000 0200000000000000 "
)

var vectors = []struct{ name, message, previous, after string }{
	{"read", from3 + "00000200 0200000000000000" + element3 + element1, "0404 0202", "0101 0202 0303 0404"},
	{"write", from3 + "01000100" + oneRun + element1 + "0909", "", "0101 0909 0303 0404"},
	{"fetch and add", from3 + "02010209" + oneRun + element3 + "0505", "0404", "0101 0202 0303 0909"},
	{"add bytes", from3 + "02010108" + oneRun + "0100000000000000 0200000000000000 0505", "", "0106 0702 0303 0404"},
	{"add unaligned", from3 + "02010109" + oneRun + "0100000000000000 0200000000000000 0505", "", "0106 0702 0303 0404"},
	{"add in two runs", from3 + "02010209 0200000000000000 0000000000000000 0100000000000000 0700000000000000 0100000000000000 0505", "0104", "0601 0202 0303 0409"},
	{"swap", from3 + "03000200" + oneRun + element1 + "0202 0707", "0202", "0101 0707 0303 0404"},
	{"no swap", from3 + "03000200" + oneRun + element1 + "0303 0707", "0202", "0101 0202 0303 0404"},

	{name: "short header", message: from3},
	{name: "unknown action", message: from3 + "0b000000 0000000000000000"},
	{name: "reserved tag", message: from3 + "00000000 01000000 01000000" + element1},
	{name: "missing run", message: from3 + "00000200" + oneRun},
	{name: "past the end", message: from3 + "00000200" + oneRun + "0700000000000000 0200000000000000"},
	{name: "length wraps", message: from3 + "00000200" + oneRun + "0200000000000000 ffffffffffffffff"},
	{name: "short operand", message: from3 + "01000100" + oneRun + element1 + "09"},
	{name: "half an element", message: from3 + "02010109" + oneRun + "0200000000000000 0300000000000000 050505"},
	{name: "unknown operator of the binding", message: from3 + "020b0100" + oneRun + element1 + "0505"},
	{name: "unknown operator", message: from3 + "02630109" + oneRun + element1 + "0505"},
	{name: "unknown element", message: from3 + "020101ff" + oneRun + element1 + "0505"},
}

func unhex(t testing.TB, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestVectors(t *testing.T) {
	for _, v := range vectors {
		memory, packet := sampleMemory(), unhex(t, v.message)
		var previous []byte
		var m message
		err := m.decode(packet)
		if err == nil {
			previous, err = memory.apply(&m, nil)
		}
		switch {
		case v.after == "":
			if err == nil {
				t.Errorf("%s: accepted", v.name)
			}
		case err != nil || m.window != 7 || m.origin != 3:
			t.Errorf("%s: %+v, %v", v.name, m, err)
		case !bytes.Equal(previous, unhex(t, v.previous)) || !bytes.Equal(memory.Bytes, unhex(t, v.after)):
			t.Errorf("%s: answered %x and left %x", v.name, previous, memory.Bytes)
		case !bytes.Equal(append(m.appendTo(nil), m.operand...), packet):
			t.Errorf("%s: does not encode back to itself", v.name)
		}
	}
}

func FuzzMessage(f *testing.F) {
	for _, v := range vectors {
		f.Add(unhex(f, v.message))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		var m message
		if m.decode(packet) != nil {
			return
		}
		memory := sampleMemory()
		if _, err := memory.apply(&m, nil); err != nil && !bytes.Equal(memory.Bytes, sampleMemory().Bytes) {
			t.Errorf("a refused request left %x", memory.Bytes)
		}
	})
}
