package engine

import (
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/layout"
)

// Data is the memory that a message comes from or goes to.
type Data struct {
	Bytes  []byte
	Layout *layout.Layout // nil means all of Bytes
	Type   Type
}

// BytesOf returns the memory of s, whose elements hold no pointers.
func BytesOf[T any](s []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(element)))
}

// set copies field by field. Data is usually fresh from registers, and the wider
// loads of an assignment would wait for those stores to finish.
func (d *Data) set(from *Data) { d.Bytes, d.Layout, d.Type = from.Bytes, from.Layout, from.Type }

// Size returns the length of the message in bytes.
func (d *Data) Size() int {
	if d.Layout != nil {
		return d.Layout.Size()
	}
	return len(d.Bytes)
}

// Pack fills dst with the message's bytes from position from on.
func (d *Data) Pack(dst []byte, from int) {
	if d.Layout != nil {
		d.Layout.Pack(dst, d.Bytes, from)
		return
	}
	copy(dst, d.Bytes[from:])
}

// Unpack stores src as the message's bytes from position from on.
func (d *Data) Unpack(src []byte, from int) {
	if d.Layout != nil {
		d.Layout.Unpack(d.Bytes, src, from)
		return
	}
	copy(d.Bytes[from:], src)
}

// packedChunk bounds what is packed at once, to keep it in the cache.
const packedChunk = 64 << 10

// view returns n bytes of d from position from on, valid until the next call.
func (e *Engine) view(d *Data, from, n int) []byte {
	if d.Layout == nil {
		return d.Bytes[from : from+n]
	}
	if len(e.scratch) < n {
		e.scratch = make([]byte, max(n, packedChunk))
	}
	d.Layout.Pack(e.scratch[:n], d.Bytes, from)
	return e.scratch[:n]
}
