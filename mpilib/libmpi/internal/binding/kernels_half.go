//go:build cgo

package binding

import (
	"encoding/binary"
	"math"
)

// halfKernels are the operators on IEEE 754's numbers of 16 bits, for which older C compilers have no type.
// They are named as in kernels.c.
var halfKernels = map[string]func(dst, a, b []byte){
	"sum_half":          overHalves(addHalves),
	"prod_half":         overHalves(func(x, y float64) float64 { return x * y }),
	"min_half":          overHalves(math.Min),
	"max_half":          overHalves(math.Max),
	"sum_complex_half":  overHalves(addHalves),
	"prod_complex_half": multiplyComplexHalves,
}

func addHalves(x, y float64) float64 { return x + y }

func overHalves(f func(x, y float64) float64) func(dst, a, b []byte) {
	return func(dst, a, b []byte) {
		for at := 0; at < len(dst); at += 2 {
			storeHalf(dst[at:], f(loadHalf(a[at:]), loadHalf(b[at:])))
		}
	}
}

func multiplyComplexHalves(dst, a, b []byte) {
	for at := 0; at < len(dst); at += 4 {
		result := complex(loadHalf(a[at:]), loadHalf(a[at+2:])) * complex(loadHalf(b[at:]), loadHalf(b[at+2:]))
		storeHalf(dst[at:], real(result))
		storeHalf(dst[at+2:], imag(result))
	}
}

const (
	halfSign     = 0x8000
	halfInfinity = 0x7c00
	halfNaN      = 0xffff
)

func loadHalf(b []byte) float64 {
	bits := binary.NativeEndian.Uint16(b)
	magnitude := int(bits &^ halfSign)
	steps := max(magnitude>>10-1, 0) // doublings beyond the subnormal numbers' spacing
	value := math.Ldexp(float64(magnitude-steps<<10), steps-24)
	if magnitude == halfInfinity {
		value = math.Inf(1)
	} else if magnitude > halfInfinity {
		value = math.NaN()
	}
	if bits&halfSign != 0 {
		return -value
	}
	return value
}

// storeHalf rounds to the nearest, and a tie to the even one.
func storeHalf(b []byte, value float64) {
	if math.IsNaN(value) {
		binary.NativeEndian.PutUint16(b, halfNaN)
		return
	}
	magnitude := min(math.Abs(value), 0x1p16) // which becomes infinity
	steps := math.Ilogb(max(magnitude, 0x1p-14)) + 14
	bits := uint16(steps<<10) + uint16(math.RoundToEven(math.Ldexp(magnitude, 24-steps)))
	if math.Signbit(value) {
		bits |= halfSign
	}
	binary.NativeEndian.PutUint16(b, bits)
}
