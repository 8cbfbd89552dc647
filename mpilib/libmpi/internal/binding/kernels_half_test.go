//go:build cgo

package binding

import (
	"encoding/binary"
	"math"
	"testing"
)

func TestHalvesRoundAsIEEESays(t *testing.T) {
	b := make([]byte, 2)
	for value, want := range map[float64]uint16{
		0: 0, 1: 0x3c00, -2: 0xc000, 65504: 0x7bff, 65519: 0x7bff, 65520: 0x7c00, math.Inf(-1): 0xfc00,
		0x1p-24: 1, 0x1p-25: 0, 0x3p-25: 2, 0x1p-14: 0x400, 2049: 0x6800, 2051: 0x6802,
	} {
		storeHalf(b, value)
		if got := binary.NativeEndian.Uint16(b); got != want {
			t.Errorf("%v became %#x, want %#x", value, got, want)
		}
	}
	for bits := range 1 << 16 {
		binary.NativeEndian.PutUint16(b, uint16(bits))
		storeHalf(b, loadHalf(b))
		want := bits
		if bits&^halfSign > halfInfinity {
			want = halfNaN
		}
		if got := binary.NativeEndian.Uint16(b); int(got) != want {
			t.Fatalf("%#x came back as %#x", bits, got)
		}
	}
}
