//go:build amd64 || arm64

package reduce

import (
	"math"
	"runtime"
	"unsafe"

	"golang.org/x/sys/cpu"
)

func vectorKernels() vectorSet {
	if runtime.GOARCH == "amd64" && (!cpu.X86.HasAVX2 || !noticesNaN()) {
		return vectorSet{}
	}
	return vectorSet{
		sum:         byWidth{sum8, sum16, sum32, sum64},
		prod:        byWidth{1: prod16, 2: prod32},
		minSigned:   byWidth{minS8, minS16, minS32, minS64},
		maxSigned:   byWidth{maxS8, maxS16, maxS32, maxS64},
		minUnsigned: byWidth{minU8, minU16, minU32, minU64},
		maxUnsigned: byWidth{maxU8, maxU16, maxU32, maxU64},
		sumFloat:    byWidth{2: sumF32, 3: sumF64},
		prodFloat:   byWidth{2: prodF32, 3: prodF64},
		minFloat:    byWidth{2: minF32, 3: minF64},
		maxFloat:    byWidth{2: maxF32, 3: maxF64},
		and:         andBits,
		or:          orBits,
		xor:         xorBits,
	}
}

// noticesNaN is false under emulators that lack the floating-point flags.
func noticesNaN() bool {
	a, b := [vectorWidth / 8]float64{math.NaN()}, [vectorWidth / 8]float64{}
	minF64(unsafe.Pointer(&b), unsafe.Pointer(&a), unsafe.Pointer(&b), vectorWidth)
	return math.IsNaN(b[0])
}

// The kernels below take a positive multiple of vectorWidth bytes, at any alignment.

func sum8(dst, a, b unsafe.Pointer, bytes int)
func sum16(dst, a, b unsafe.Pointer, bytes int)
func sum32(dst, a, b unsafe.Pointer, bytes int)
func sum64(dst, a, b unsafe.Pointer, bytes int)
func prod16(dst, a, b unsafe.Pointer, bytes int)
func prod32(dst, a, b unsafe.Pointer, bytes int)
func minS8(dst, a, b unsafe.Pointer, bytes int)
func minS16(dst, a, b unsafe.Pointer, bytes int)
func minS32(dst, a, b unsafe.Pointer, bytes int)
func minS64(dst, a, b unsafe.Pointer, bytes int)
func maxS8(dst, a, b unsafe.Pointer, bytes int)
func maxS16(dst, a, b unsafe.Pointer, bytes int)
func maxS32(dst, a, b unsafe.Pointer, bytes int)
func maxS64(dst, a, b unsafe.Pointer, bytes int)
func minU8(dst, a, b unsafe.Pointer, bytes int)
func minU16(dst, a, b unsafe.Pointer, bytes int)
func minU32(dst, a, b unsafe.Pointer, bytes int)
func minU64(dst, a, b unsafe.Pointer, bytes int)
func maxU8(dst, a, b unsafe.Pointer, bytes int)
func maxU16(dst, a, b unsafe.Pointer, bytes int)
func maxU32(dst, a, b unsafe.Pointer, bytes int)
func maxU64(dst, a, b unsafe.Pointer, bytes int)
func sumF32(dst, a, b unsafe.Pointer, bytes int)
func sumF64(dst, a, b unsafe.Pointer, bytes int)
func prodF32(dst, a, b unsafe.Pointer, bytes int)
func prodF64(dst, a, b unsafe.Pointer, bytes int)
func minF32(dst, a, b unsafe.Pointer, bytes int)
func minF64(dst, a, b unsafe.Pointer, bytes int)
func maxF32(dst, a, b unsafe.Pointer, bytes int)
func maxF64(dst, a, b unsafe.Pointer, bytes int)
func andBits(dst, a, b unsafe.Pointer, bytes int)
func orBits(dst, a, b unsafe.Pointer, bytes int)
func xorBits(dst, a, b unsafe.Pointer, bytes int)
