package mpi

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// Integer is the set of element types that [And], [Or] and [Xor] work on.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is the set of element types that [Min] and [Max] work on.
type Real interface{ Integer | ~float32 | ~float64 }

// Number is the set of element types that [Sum] and [Prod] work on.
type Number interface {
	Real | ~complex64 | ~complex128
}

// A Reducer is what an [Op] returns. Only this package can make one.
type Reducer[T any] struct {
	_      [0]func()
	kernel *reduce.Op
}

// An Op combines elements in a reduction. Pass a built-in one by name, as in
// mpi.Sum, or make one with [NewOp].
//
// The built-in operators give the same bits on every processor. Integers wrap
// round, and any NaN that they produce is the quiet NaN with all bits set.
type Op[T any] func() Reducer[T]

func builtin[T any](id reduce.ID) Reducer[T] {
	return Reducer[T]{kernel: reduce.Builtin(id, reduce.Numbers(datatype.KindOf[T]()))}
}

func builtinForLoc[T Real](id reduce.ID) Reducer[Loc[T]] {
	return Reducer[Loc[T]]{kernel: reduce.Builtin(id, reduce.Pairs(datatype.KindOf[T](), datatype.KindOf[int]()))}
}

// kernelOf returns op's code, or nil if it has none.
func kernelOf[T any](op Op[T]) *reduce.Op {
	if op == nil {
		return nil
	}
	return op().kernel
}

// Sum is the [Op] that adds.
func Sum[T Number]() Reducer[T] { return builtin[T](reduce.Sum) }

// Prod is the [Op] that multiplies.
func Prod[T Number]() Reducer[T] { return builtin[T](reduce.Prod) }

// Min is the [Op] that keeps the least. As with Go's min, NaN wins and -0 is less than +0.
func Min[T Real]() Reducer[T] { return builtin[T](reduce.Min) }

// Max is the [Op] that keeps the greatest. As with Go's max, NaN wins and +0 is greater than -0.
func Max[T Real]() Reducer[T] { return builtin[T](reduce.Max) }

// And is the [Op] for bitwise and.
func And[T Integer]() Reducer[T] { return builtin[T](reduce.And) }

// Or is the [Op] for bitwise or.
func Or[T Integer]() Reducer[T] { return builtin[T](reduce.Or) }

// Xor is the [Op] for bitwise exclusive or.
func Xor[T Integer]() Reducer[T] { return builtin[T](reduce.Xor) }

// All is the [Op] that gives true where every rank has true.
func All[T ~bool]() Reducer[T] { return builtin[T](reduce.And) }

// Any is the [Op] that gives true where some rank has true.
func Any[T ~bool]() Reducer[T] { return builtin[T](reduce.Or) }

// Loc is a value and where it was found, for [MinLoc] and [MaxLoc].
type Loc[T Real] struct {
	Value T
	Index int // a rank, a position in an array, or anything else
}

// MinLoc is the [Op] that keeps the least value with its index. NaN wins, and
// the lower index breaks a tie.
func MinLoc[T Real]() Reducer[Loc[T]] { return builtinForLoc[T](reduce.MinLoc) }

// MaxLoc is the [Op] that keeps the greatest value with its index. NaN wins,
// and the lower index breaks a tie.
func MaxLoc[T Real]() Reducer[Loc[T]] { return builtinForLoc[T](reduce.MaxLoc) }

// An OpOption adjusts [NewOp].
type OpOption struct {
	_           [0]func()
	commutative bool
}

// Commutative declares that an operator's operands may change places, which
// allows faster algorithms on some placements of ranks.
func Commutative() OpOption { return OpOption{commutative: true} }

// NewOp returns the operator for which f sets acc[i] to acc[i] combined with
// in[i]. It must be associative. Unless it is declared [Commutative], acc comes
// from lower ranks than in.
//
// f may be given any part of the buffers, in several calls, and for a
// nonblocking collective on another goroutine. It must not change or keep in.
func NewOp[T any](f func(acc, in []T), opts ...OpOption) Op[T] {
	if f == nil {
		return nil
	}
	commutative := false
	for _, o := range opts {
		commutative = commutative || o.commutative
	}
	r := Reducer[T]{kernel: reduce.NewUser(inBytes(f), commutative)}
	return func() Reducer[T] { return r }
}

// inBytes turns the program's operator into the form that package reduce calls.
func inBytes[T any](f func(acc, in []T)) func(dst, a, b []byte) {
	return func(dst, a, b []byte) {
		if !identical(dst, a) {
			copy(dst, a)
		}
		f(datatype.ElementsOf[T](dst), datatype.ElementsOf[T](b))
	}
}
