package transport

import (
	"encoding/binary"
	"encoding/hex"
	"testing"
	"unsafe"
)

func TestHeaderMatchesItsSpecification(t *testing.T) {
	h := Header{Context: 1, Source: 2, Tag: 7, Type: 14, Width: 8, Length: 16, Kind: 1, Sequence: 3}
	want := "0100000000000000" + "0000000000000000" + "02000000" + "07000000" + "0e000000" + "08000000" + "10000000" + "01" + "00" + "0300"
	if binary.NativeEndian.Uint16([]byte{0, 1}) == 1 {
		want = "0000000000000001" + "0000000000000000" + "00000002" + "00000007" + "0000000e" + "00000008" + "00000010" + "01" + "00" + "0003"
	}
	if got := hex.EncodeToString(h.Bytes()[:]); got != want || unsafe.Sizeof(h) != HeaderSize {
		t.Errorf("header of %d bytes is %s, want %s", unsafe.Sizeof(h), got, want)
	}
}

func TestCheckEnforcesTheLimits(t *testing.T) {
	for h, want := range map[Header]bool{
		{Kind: 1, Length: MaxWhole}:       true,
		{Kind: 1, Length: MaxWhole + 1}:   false,
		{Kind: Data, Length: MaxData}:     true,
		{Kind: Data, Length: MaxData + 1}: false,
	} {
		if err := h.Check(); (err == nil) != want {
			t.Errorf("kind %d, length %d: %v", h.Kind, h.Length, err)
		}
	}
}
