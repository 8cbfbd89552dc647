package reduce

import (
	"math"
	"reflect"
	"unsafe"
)

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | uintptr
}

type float interface{ float32 | float64 }

// located has the layout of the public type that MinLoc and MaxLoc work on.
type located[T integer | float] struct {
	value T
	index int
}

func registerPortable() {
	registerInteger[int]()
	registerInteger[int8]()
	registerInteger[int16]()
	registerInteger[int32]()
	registerInteger[int64]()
	registerInteger[uint]()
	registerInteger[uint8]()
	registerInteger[uint16]()
	registerInteger[uint32]()
	registerInteger[uint64]()
	registerInteger[uintptr]()
	registerFloat[float32](reflect.Complex64)
	registerFloat[float64](reflect.Complex128)
	register(And, reflect.Bool, andInteger[uint8])
	register(Or, reflect.Bool, orInteger[uint8])
}

func register(id ID, kind reflect.Kind, k kernel) {
	builtins[id][kind] = Op{id: id, portable: k}
}

func registerInteger[T integer]() {
	kind := reflect.TypeFor[T]().Kind()
	register(Sum, kind, sumInteger[T])
	register(Prod, kind, prodInteger[T])
	register(Min, kind, minInteger[T])
	register(Max, kind, maxInteger[T])
	register(And, kind, andInteger[T])
	register(Or, kind, orInteger[T])
	register(Xor, kind, xorInteger[T])
	register(MinLoc, kind, minLocated[T])
	register(MaxLoc, kind, maxLocated[T])
}

func registerFloat[T float](complexKind reflect.Kind) {
	kind := reflect.TypeFor[T]().Kind()
	register(Sum, kind, sumFloat[T])
	register(Prod, kind, prodFloat[T])
	register(Min, kind, minFloat[T])
	register(Max, kind, maxFloat[T])
	register(MinLoc, kind, minLocated[T])
	register(MaxLoc, kind, maxLocated[T])
	register(Sum, complexKind, sumFloat[T])
	register(Prod, complexKind, prodComplex[T])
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

func minLocated[T integer | float](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[located[T]](dst, a, b, bytes)
	for i := range d {
		d[i] = pick(x[i], y[i], x[i].value < y[i].value)
	}
}

func maxLocated[T integer | float](dst, a, b unsafe.Pointer, bytes int) {
	d, x, y := operands[located[T]](dst, a, b, bytes)
	for i := range d {
		d[i] = pick(x[i], y[i], x[i].value > y[i].value)
	}
}

// pick returns the better of x and y. NaN beats every number, and the lower
// index wins a tie.
func pick[T integer | float](x, y located[T], xBetter bool) located[T] {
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
