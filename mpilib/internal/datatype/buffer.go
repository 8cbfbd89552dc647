package datatype

import (
	"unsafe"
)

// Buffer is the memory that a message comes from or goes to.
type Buffer struct {
	Bytes  []byte
	Layout *Layout // nil means all of Bytes
	Type   Type
}

// BytesOf returns the memory of s, whose elements hold no pointers.
func BytesOf[T any](s []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(element)))
}

// ElementsOf is the inverse of BytesOf, for a T of some size.
func ElementsOf[T any](b []byte) []T {
	var element T
	n := len(b) / int(unsafe.Sizeof(element))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n)
}

// Set copies field by field. A Buffer is usually fresh from registers, and the wider
// loads of an assignment would wait for those stores to finish.
func (b *Buffer) Set(from *Buffer) {
	b.Bytes = from.Bytes
	b.Layout = from.Layout
	b.Type = from.Type
}

// Size returns the length of the message in bytes.
func (b *Buffer) Size() int {
	if b.Layout != nil {
		return b.Layout.Size()
	}
	return len(b.Bytes)
}

// Pack fills dst with the message's bytes from position from on.
func (b *Buffer) Pack(dst []byte, from int) {
	if b.Layout != nil {
		b.Layout.Pack(dst, b.Bytes, from)
		return
	}
	copy(dst, b.Bytes[from:])
}

// Unpack stores src as the message's bytes from position from on.
func (b *Buffer) Unpack(src []byte, from int) {
	if b.Layout != nil {
		b.Layout.Unpack(b.Bytes, src, from)
		return
	}
	copy(b.Bytes[from:], src)
}

// Count returns the number of elements.
func (b *Buffer) Count() int { return b.Size() / int(max(b.Type.Size, 1)) }

// Part returns n bytes of b from position from on, without copying them. The
// result is untyped, since it may split an element.
func (b *Buffer) Part(from, n int) Buffer {
	if b.Layout == nil {
		return Buffer{Bytes: b.Bytes[from : from+n]}
	}
	return Buffer{Bytes: b.Bytes, Layout: b.Layout.Range(from, n)}
}

// Read returns b as memory that a call reads.
func (b *Buffer) Read() Access { return Access{Memory: b.Bytes, Layout: b.Layout} }

// Written returns b as memory that a call stores to.
func (b *Buffer) Written() Access { return Access{Memory: b.Bytes, Layout: b.Layout, Written: true} }

// Same reports whether b and other select the same memory in the same order.
func (b *Buffer) Same(other *Buffer) bool { return Same(b.Read(), other.Read()) }

// Overwrites reports whether storing to b would change any of src.
func (b *Buffer) Overwrites(src *Buffer) bool {
	if !Overlap(b.Bytes, src.Bytes) {
		return false
	}
	_, _, found := Conflict([]Access{b.Written(), src.Read()})
	return found
}
