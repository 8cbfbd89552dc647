package engine

import "github.com/gompi-hpc/gompi/mpilib/internal/datatype"

// packedChunk bounds what is packed at once, to keep it in the cache.
const packedChunk = 64 << 10

// view returns n bytes of d from position from on, valid until the next call.
func (e *Engine) view(d *datatype.Buffer, from, n int) []byte {
	if d.Layout == nil {
		return d.Bytes[from : from+n]
	}
	if len(e.scratch) < n {
		e.scratch = make([]byte, max(n, packedChunk))
	}
	d.Layout.Pack(e.scratch[:n], d.Bytes, from)
	return e.scratch[:n]
}
