// Package reduce combines arrays element by element.
//
// An [Op] is an operator bound to an element type. The built-in ones live in a
// table that is filled at start-up and never changes. Each has a portable
// kernel, and most have an AVX2 or NEON one too, because Go does not vectorise.
//
// Every kernel of an operator gives the same bits on every architecture. The
// minimum and maximum propagate NaN and order -0 below +0, as Go's min and max
// do, and every NaN result is the quiet NaN with all bits set, since processors
// differ in the payload and sign that they produce.
//
// The package does not communicate, and does not choose the order in which
// operands are combined.
package reduce

import (
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// ID names an operator in a way that is the same in every process.
type ID uint8

// The operators. The values travel between ranks, so new ones go at the end.
const (
	None ID = iota
	Sum
	Prod
	Min
	Max
	And
	Or
	Xor
	MinLoc
	MaxLoc
	User
	UserCommutative
)

var names = [...]string{
	"no operator", "Sum", "Prod", "Min", "Max", "And", "Or", "Xor", "MinLoc", "MaxLoc",
	"a user operator", "a commutative user operator",
}

func (id ID) String() string {
	if int(id) >= len(names) {
		return "an unknown operator"
	}
	return names[id]
}

const (
	// vectorWidth is the number of bytes that a vector kernel's length must be a multiple of.
	vectorWidth = 32
	// vectorChunk bounds one call into assembly, which the runtime cannot preempt.
	vectorChunk = 256 << 10
)

// A kernel sets dst[i] = a[i] op b[i] over the given number of bytes.
type kernel func(dst, a, b unsafe.Pointer, bytes int)

// An Op is an associative operator over one element type.
type Op struct {
	id          ID
	element     Element
	size, align int // of an element; 0 for a user's operator
	portable    kernel
	vector      kernel // nil where the processor has none
}

// An Element says what a built-in operator works on. The values travel between ranks.
type Element uint8

// narrowIndex marks a pair whose index has 32 bits.
const narrowIndex Element = 1 << 5

// Numbers is the Element of plain numbers.
func Numbers(kind datatype.Kind) Element { return Element(kind) }

// Pairs is the Element of MinLoc and MaxLoc: a value, and then an index that is an Int32 or an Int64.
func Pairs(value, index datatype.Kind) Element {
	if index == datatype.Int32 {
		return Element(value) | narrowIndex
	}
	return Element(value)
}

var builtins [MaxLoc + 1][narrowIndex + datatype.Kinds]*Op

// Builtin returns the operator id over the given elements, or nil if there is none.
func Builtin(id ID, element Element) *Op {
	if id > MaxLoc || int(element) >= len(builtins[id]) {
		return nil
	}
	return builtins[id][element]
}

// NewUser returns the operator for which f sets dst to a op b, over whole elements.
// dst may be a, and overlaps the operands in no other way.
func NewUser(f func(dst, a, b []byte), commutative bool) *Op {
	op := &Op{id: User, portable: func(dst, a, b unsafe.Pointer, bytes int) {
		f(operands[byte](dst, a, b, bytes))
	}}
	if commutative {
		op.id = UserCommutative
	}
	return op
}

// Element returns what a built-in operator works on.
func (op *Op) Element() Element { return op.element }

// Fits reports whether bytes of memory at an offset are whole, aligned elements of a built-in operator.
func (op *Op) Fits(offset, bytes uint64) bool {
	return offset%uint64(op.align) == 0 && bytes%uint64(op.size) == 0
}

// ID returns the operator's identity. A nil Op is None.
func (op *Op) ID() ID {
	if op == nil {
		return None
	}
	return op.id
}

// Commutative reports whether operands may be combined out of rank order.
func (op *Op) Commutative() bool { return op.id != User }

// IsUser reports whether the operator runs the program's own function.
func (op *Op) IsUser() bool { return op.id >= User }

// Combine sets dst[i] = a[i] op b[i] for the elements that fill dst. The
// destination may be a, or, unless the operator is the user's, b. It must not
// overlap them in any other way.
func (op *Op) Combine(dst, a, b []byte) {
	n := len(dst)
	if n == 0 {
		return
	}
	a, b = a[:n], b[:n]
	done := 0
	for op.vector != nil && n-done >= vectorWidth {
		step := min(n-done, vectorChunk) &^ (vectorWidth - 1)
		op.vector(unsafe.Pointer(&dst[done]), unsafe.Pointer(&a[done]), unsafe.Pointer(&b[done]), step)
		done += step
	}
	if done < n {
		op.portable(unsafe.Pointer(&dst[done]), unsafe.Pointer(&a[done]), unsafe.Pointer(&b[done]), n-done)
	}
}

func init() {
	registerPortable()
	registerVector(vectorKernels())
}
