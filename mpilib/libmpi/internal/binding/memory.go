//go:build cgo

package binding

import (
	"math"
	"strings"
	"unsafe"
)

// An Address is a place in the program's memory, or one of MPI's special values.
type Address uintptr

func (a Address) pointer() unsafe.Pointer { return unsafe.Add(nil, a) }

// isNull reports whether a is in the first page, as is a member or an early element of a null pointer.
func (a Address) isNull() bool { return a < 4096 }

func (a Address) plus(bytes int) Address { return a + Address(bytes) }

func (a Address) bytes(n int) []byte {
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(a.pointer()), n)
}

func addressOf(b []byte) Address { return Address(unsafe.Pointer(unsafe.SliceData(b))) }

// load reads an integer of 4 or 8 bytes.
func (a Address) load(width int) int {
	if width == 4 {
		return int(*(*int32)(a.pointer()))
	}
	return *(*int)(a.pointer())
}

func (a Address) store(width, value int) {
	if width == 4 {
		*(*int32)(a.pointer()) = int32(value)
		return
	}
	*(*int)(a.pointer()) = value
}

// A Ref is an integer or a handle of the program's, which a call may change.
type Ref struct {
	at        Address
	width     int
	numbering *numbering // if it is a handle of Fortran's
}

func (r Ref) isFortranHandle() bool { return r.numbering != nil }

func (r Ref) get() int {
	if r.isFortranHandle() {
		return int(r.numbering.inC(r.at.load(4)))
	}
	return r.at.load(r.width)
}

func (r Ref) set(value int) {
	if r.isFortranHandle() {
		value = Handle(value).in(true)
	}
	r.at.store(r.width, value)
}

func (r Ref) handle() Handle     { return Handle(r.get()) }
func (r Ref) setHandle(h Handle) { r.set(int(h)) }

func (r Ref) setBool(value bool) {
	if value {
		r.set(1)
	} else {
		r.set(0)
	}
}

func (r Ref) holds(value int) bool {
	return r.width == 8 || math.MinInt32 <= value && value <= math.MaxInt32
}

// setCount stores MPI_UNDEFINED for a count that does not fit.
func (r Ref) setCount(count int) {
	if !r.holds(count) {
		count = abi.undefined
	}
	r.set(count)
}

// An Array is integers or handles of the program's. It may be null if none is used.
type Array struct {
	first Ref
	name  string
}

func (a Array) at(i int) Ref {
	if a.first.at.isNull() {
		raiseNull(a.name)
	}
	entry := a.first
	entry.at = entry.at.plus(i * entry.width)
	return entry
}

// read returns a copy of the first n entries.
func (a Array) read(n int) []int {
	if n < 0 {
		raise(errCount, "%s is given %d entries; that must not be negative", a.name, n)
	}
	const maxReserved = 1 << 16 // a wild count must fault in the program's array before it exhausts memory
	values := make([]int, 0, min(n, maxReserved))
	for i := range n {
		values = append(values, a.at(i).get())
	}
	return values
}

func (a Array) write(values []int) {
	for i, value := range values {
		a.at(i).set(value)
	}
}

// A Text is room for a string. It may be null if it is not used.
type Text struct {
	at      Address
	fortran bool
	length  int // in Fortran
	name    string
}

// set stores at most limit bytes of s, ended as the language has it, and returns how many.
func (t Text) set(s string, limit int) int {
	s = s[:min(len(s), limit)]
	if !t.fortran && t.at.isNull() {
		raiseNull(t.name)
	}
	if !t.fortran {
		copy(t.at.bytes(len(s)+1), s+"\x00")
		return len(s)
	}
	room := t.at.bytes(t.length)
	n := copy(room, s)
	copy(room[n:], strings.Repeat(" ", len(room)-n))
	return n
}

// limitOf returns the longest string that fits in an array of a size such as MPI_MAX_OBJECT_NAME.
func limitOf(size string) int { return constant(size) - 1 }

func raiseNull(name string) { raise(errArg, "%s is a null pointer", name) }
