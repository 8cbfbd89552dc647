package reduce

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

func asBytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

func combine[T any](op *Op, a, b []T) []T {
	dst := make([]T, len(a))
	op.Combine(asBytes(dst), asBytes(a), asBytes(b))
	return dst
}

// awkward returns n bytes in which many words are extremes, zeros, infinities
// or NaNs when read as 32-bit or 64-bit numbers.
func awkward(r *rand.Rand, n int) []byte {
	special := []uint64{
		0, 1, 1 << 63, math.MaxUint64, math.MaxInt64, 0x7ff0 << 48, 0xfff0 << 48, 0x7ff0<<48 | 1, 0x7ff8<<48 | 7,
		0x80000000_00000000 | 1<<31, 0x7f800000_ff800000, 0xff800000_7f800001, 0x7fc00005_80000000,
	}
	words := make([]uint64, n/8+1)
	for i := range words {
		words[i] = r.Uint64()
		if r.IntN(3) > 0 {
			words[i] = special[r.IntN(len(special))]
		}
	}
	return asBytes(words)[:n]
}

func TestVectorKernelsMatchPortableOnes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	tested := 0
	for id := range builtins {
		for kind := range builtins[id] {
			op := builtins[id][kind]
			if op == nil || op.vector == nil {
				continue
			}
			tested++
			portable := &Op{portable: op.portable}
			for _, n := range []int{0, 16, 32, 48, 96, 128, 144, 288, 4080, vectorChunk + 48} {
				a, b := awkward(r, n+8)[8:], awkward(r, n)
				want := awkward(r, n+32)
				got := slices.Clone(want)
				portable.Combine(want[:n], a, b)
				op.Combine(got[:n], a, b)
				intoA, intoB := slices.Clone(a), slices.Clone(b)
				op.Combine(intoA, intoA, b)
				op.Combine(intoB, a, intoB)
				if !bytes.Equal(got, want) || !bytes.Equal(intoA, want[:n]) || !bytes.Equal(intoB, want[:n]) {
					t.Errorf("%v over %d bytes of %v differs from the portable kernel", ID(id), n, datatype.Kind(kind))
				}
			}
		}
	}
	if tested == 0 {
		t.Skip("this processor has no vector kernels")
	}
}

func TestNaNAndSignedZero(t *testing.T) {
	const nan, minusZero = math.MaxUint64, 1 << 63
	inf, one := math.Float64bits(math.Inf(1)), math.Float64bits(1)
	for _, c := range []struct {
		id         ID
		a, b, want uint64
	}{
		{Min, 0, minusZero, minusZero}, {Max, 0, minusZero, 0}, {Max, minusZero, minusZero, minusZero},
		{Sum, 0, minusZero, 0}, {Sum, minusZero, minusZero, minusZero}, {Prod, one, minusZero, minusZero},
		{Min, inf | 1, one, nan}, {Max, inf | 1, inf, nan}, {Sum, inf | 5, inf | 1<<51, nan},
		{Sum, inf, inf | minusZero, nan}, {Prod, inf, 0, nan},
	} {
		// Five elements reach both the vector kernel and the portable one.
		got := combine(Builtin(c.id, Numbers(datatype.Float64)), []uint64{c.a, c.b, c.a, c.b, c.a}, []uint64{c.b, c.a, c.b, c.a, c.b})
		if want := slices.Repeat([]uint64{c.want}, 5); !slices.Equal(got, want) {
			t.Errorf("%v(%#x, %#x) = %#x, want %#x", c.id, c.a, c.b, got, c.want)
		}
	}
	got := combine(Builtin(Sum, Numbers(datatype.Float32)), []float32{float32(math.NaN())}, []float32{1})
	if bits := binary.NativeEndian.Uint32(asBytes(got)); bits != math.MaxUint32 {
		t.Errorf("float32 NaN is %#x", bits)
	}
}

// Vector kernels look for NaN only if the processor has noticed one.
func TestALoneQuietNaNIsNoticed(t *testing.T) {
	t.Run("float32", func(t *testing.T) { testLoneNaN[float32](t) })
	t.Run("float64", func(t *testing.T) { testLoneNaN[float64](t) })
}

func testLoneNaN[T float](t *testing.T) {
	const n = 72
	for _, id := range []ID{Sum, Prod, Min, Max} {
		op := Builtin(id, Numbers(datatype.KindOf[T]()))
		for at := range 2 * n {
			for into := range 3 {
				all := slices.Repeat([]T{1}, 3*n)
				all[at] = T(math.NaN())
				part := func(i int) []byte { return asBytes(all[i*n:][:n]) }
				want := make([]byte, len(part(0)))
				(&Op{portable: op.portable}).Combine(want, part(0), part(1))
				op.Combine(part(into), part(0), part(1))
				if !bytes.Equal(part(into), want) {
					t.Fatalf("%v with NaN at %d, into operand %d: got %v", id, at, into, all[into*n:][:n])
				}
			}
		}
	}
}

func TestKnownValues(t *testing.T) {
	for id, want := range map[ID]int16{Sum: 6, Prod: -72, Min: -6, Max: 12, And: 8, Or: -2, Xor: -10} {
		if got := combine(Builtin(id, Numbers(datatype.Int16)), []int16{12}, []int16{-6}); got[0] != want {
			t.Errorf("%v(12, -6) = %d, want %d", id, got[0], want)
		}
	}
	if got := combine(Builtin(Prod, Numbers(datatype.Complex64)), []complex64{1 + 2i}, []complex64{3 + 4i}); got[0] != -5+10i {
		t.Errorf("complex product = %v", got[0])
	}
	if Builtin(Max, Numbers(datatype.Complex128)) != nil || Builtin(Xor, Numbers(datatype.Float32)) != nil || Builtin(Sum, Numbers(datatype.NoKind)) != nil {
		t.Error("got an operator for a type that it is not defined on")
	}
}

func TestLocation(t *testing.T) {
	t.Run("Go's int", testLocation[int64])
	t.Run("C's int", testLocation[int32])
}

func testLocation[I int32 | int64](t *testing.T) {
	nan := math.NaN()
	a := []pair[float64, I]{{1, 7}, {2, 7}, {nan, 7}, {nan, 7}}
	b := []pair[float64, I]{{2, 3}, {2, 3}, {2, 3}, {nan, 3}}
	for id, want := range map[ID]string{MinLoc: "[{1 7} {2 3} {NaN 7} {NaN 3}]", MaxLoc: "[{2 3} {2 3} {NaN 7} {NaN 3}]"} {
		op := Builtin(id, Pairs(datatype.Float64, datatype.KindOf[I]()))
		if ab, ba := fmt.Sprint(combine(op, a, b)), fmt.Sprint(combine(op, b, a)); ab != want || ba != want {
			t.Errorf("%v gives %s and %s, want %s", id, ab, ba, want)
		}
	}
}

func TestUserOperatorKeepsOperandOrder(t *testing.T) {
	op := NewUser(func(dst, a, b []byte) { dst[0] = a[0]*10 + b[0] }, false)
	if got := combine(op, []byte{1}, []byte{2}); got[0] != 12 {
		t.Errorf("got %d, want 12", got[0])
	}
}

func BenchmarkKernel(b *testing.B) {
	for _, kind := range []datatype.Kind{datatype.Float64, datatype.Float32, datatype.Int32, datatype.Int64} {
		for _, id := range []ID{Sum, Min, Max} {
			for _, n := range []int{4 << 10, 64 << 10, 4 << 20} {
				b.Run(fmt.Sprintf("%v/%v/%d", id, kind, n), func(b *testing.B) {
					op, acc, in := Builtin(id, Numbers(kind)), make([]byte, n), make([]byte, n)
					clear(in) // untouched pages would all be the kernel's zero page
					b.SetBytes(int64(n))
					for b.Loop() {
						op.Combine(acc, acc, in)
					}
				})
			}
		}
	}
}
