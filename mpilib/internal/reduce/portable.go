package reduce

import (
	"math"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type float interface{ float32 | float64 }

// pair is what MinLoc and MaxLoc work on.
type pair[T integer | float, I int32 | int64] struct {
	value T
	index I
}

func registerPortable() {
	registerInteger[int8]()
	registerInteger[int16]()
	registerInteger[int32]()
	registerInteger[int64]()
	registerInteger[uint8]()
	registerInteger[uint16]()
	registerInteger[uint32]()
	registerInteger[uint64]()
	registerFloat[float32, complex64]()
	registerFloat[float64, complex128]()
	register[bool](And, andInteger[uint8])
	register[bool](Or, orInteger[uint8])
}

func register[T any](id ID, k kernel) { registerAs[T](id, Numbers(datatype.KindOf[T]()), k) }

func registerAs[T any](id ID, element Element, k kernel) {
	var zero T
	builtins[id][element] = &Op{id: id, element: element, size: int(unsafe.Sizeof(zero)), align: int(unsafe.Alignof(zero)), portable: k}
}

func registerInteger[T integer]() {
	register[T](Sum, sumInteger[T])
	register[T](Prod, prodInteger[T])
	register[T](Min, minInteger[T])
	register[T](Max, maxInteger[T])
	register[T](And, andInteger[T])
	register[T](Or, orInteger[T])
	register[T](Xor, xorInteger[T])
	registerPairs[T, int32]()
	registerPairs[T, int64]()
}

func registerFloat[T float, Complex complex64 | complex128]() {
	register[T](Sum, sumFloat[T])
	register[T](Prod, prodFloat[T])
	register[T](Min, minFloat[T])
	register[T](Max, maxFloat[T])
	register[Complex](Sum, sumFloat[T])
	register[Complex](Prod, prodComplex[T])
	registerPairs[T, int32]()
	registerPairs[T, int64]()
}

func registerPairs[T integer | float, I int32 | int64]() {
	element := Pairs(datatype.KindOf[T](), datatype.KindOf[I]())
	registerAs[pair[T, I]](MinLoc, element, minPair[T, I])
	registerAs[pair[T, I]](MaxLoc, element, maxPair[T, I])
}

func operands[T any](dst, a, b unsafe.Pointer, bytes int) (d, x, y []T) {
	n := bytes / int(unsafe.Sizeof(d[0]))
	return unsafe.Slice((*T)(dst), n), unsafe.Slice((*T)(a), n), unsafe.Slice((*T)(b), n)
}

// canonical replaces any NaN with the one that has all bits set.
func canonical[T float](v T) T {
	switch {
	case !math.IsNaN(float64(v)):
		return v
	case unsafe.Sizeof(v) == 4:
		return T(math.Float32frombits(math.MaxUint32))
	default:
		return T(math.Float64frombits(math.MaxUint64))
	}
}

func sumInteger[T integer](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = x[i] + y[i]
	}
}

func prodInteger[T integer](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = x[i] * y[i]
	}
}

func minInteger[T integer](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = min(x[i], y[i])
	}
}

func maxInteger[T integer](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = max(x[i], y[i])
	}
}

func andInteger[T integer](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = x[i] & y[i]
	}
}

func orInteger[T integer](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = x[i] | y[i]
	}
}

func xorInteger[T integer](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = x[i] ^ y[i]
	}
}

func sumFloat[T float](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = canonical(x[i] + y[i])
	}
}

func prodFloat[T float](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = canonical(x[i] * y[i])
	}
}

func minFloat[T float](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = canonical(min(x[i], y[i]))
	}
}

func maxFloat[T float](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[T](dst, a, b, bytes)
	for i := range d {
		d[i] = canonical(max(x[i], y[i]))
	}
}

func prodComplex[T float](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[[2]T](dst, a, b, bytes)
	for i := range d {
		// The conversions forbid fused multiply-add, which only some processors would use.
		re := T(x[i][0]*y[i][0]) - T(x[i][1]*y[i][1]) //nolint:unconvert // see above
		im := T(x[i][0]*y[i][1]) + T(x[i][1]*y[i][0]) //nolint:unconvert // see above
		d[i] = [2]T{canonical(re), canonical(im)}
	}
}

func minPair[T integer | float, I int32 | int64](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[pair[T, I]](dst, a, b, bytes)
	for i := range d {
		d[i] = pick(x[i], y[i], x[i].value < y[i].value)
	}
}

func maxPair[T integer | float, I int32 | int64](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[pair[T, I]](dst, a, b, bytes)
	for i := range d {
		d[i] = pick(x[i], y[i], x[i].value > y[i].value)
	}
}

// pick returns the better of x and y. NaN beats every number, and the lower
// index wins a tie.
func pick[T integer | float, I int32 | int64](x, y pair[T, I], xBetter bool) pair[T, I] {
	xNaN, yNaN := math.IsNaN(float64(x.value)), math.IsNaN(float64(y.value))
	if x.value == y.value || xNaN && yNaN {
		xBetter = x.index <= y.index
	} else if xNaN {
		xBetter = true
	}
	if xBetter {
		return x
	}
	return y
}
