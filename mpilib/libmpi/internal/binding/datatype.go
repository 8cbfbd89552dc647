//go:build cgo

package binding

import (
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A dataType is a shape as the program holds it.
type dataType struct {
	*shape
	sharedHandle
	recipe     recipe
	name       string
	committed  bool
	unnamed    bool // it is predefined, though no constant has its handle
	attributes attributes
}

func checkCount(count int) {
	if count < 0 {
		raise(errCount, "a count is %d; it must not be negative", count)
	}
}

// committedType returns a datatype that may be used to communicate.
func committedType(h Handle) *dataType {
	t := datatypes.get(h)
	if !t.committed {
		raise(errType, "the datatype has not been committed; call MPI_Type_commit first")
	}
	return t
}

// bufferOf checks and describes the three arguments that make a buffer. An empty one needs no datatype.
func bufferOf(base Address, count int, h Handle) (b datatype.Buffer) {
	setBuffer(&b, base, count, h)
	return b
}

// setBuffer is bufferOf for a b that is zero. Copying a Buffer that was just written takes longer than making it.
func setBuffer(b *datatype.Buffer, base Address, count int, h Handle) {
	t := datatypes.find(h)
	if t == nil || !t.isPlain(count) || base.isNull() || base == abi.inPlace {
		*b = anyBuffer(base, count, h)
		return
	}
	running.setPlainBuffer(b, base, count*t.size, t.wire)
}

func (o *origin) setPlainBuffer(b *datatype.Buffer, base Address, size int, wire datatype.Type) {
	o.noteBuffer(base, base.plus(size))
	b.Bytes, b.Type = base.bytes(size), wire
}

// isPlain reports whether count copies of t are just the bytes from their address on, and too few to overflow.
func (t *dataType) isPlain(count int) bool {
	return t.committed && t.isRun && t.trueLower == 0 && t.extent() == t.size && uint(count|t.size) <= math.MaxInt32
}

func anyBuffer(base Address, count int, h Handle) datatype.Buffer {
	checkCount(count)
	if count == 0 && h == datatypes.null {
		return datatype.Buffer{Type: rawBytes}
	}
	t := committedType(h)
	if count > 0 && t.size > 0 {
		checkNotInPlace(base)
	}
	return t.givenBuffer(base, count)
}

func checkNotInPlace(base Address) {
	if base == abi.inPlace {
		raise(errBuffer, "MPI_IN_PLACE is not allowed for this buffer")
	}
}

// copyOf returns b's message in new, contiguous memory.
func copyOf(b datatype.Buffer) datatype.Buffer {
	packed := newBytes(b.Size())
	b.Pack(packed, 0)
	return datatype.Buffer{Bytes: packed, Type: b.Type}
}

// TypeCommit is MPI_Type_commit.
func (c *Call) TypeCommit(handle Ref) { datatypes.get(handle.handle()).committed = true }

// TypeFree is MPI_Type_free.
func (c *Call) TypeFree(handle Ref) {
	t := datatypes.toFree(handle)
	if t.unnamed {
		raise(errType, "a datatype of MPI_Type_create_f90_real or its like is predefined, and cannot be freed")
	}
	t.release()
	handle.setHandle(datatypes.null)
}

// retain returns t's handle, which stays valid until a release.
func (t *dataType) retain() Handle { return datatypes.share(t, &t.sharedHandle) }

func (t *dataType) release() {
	if t.uses == 1 && !datatypes.isPredefined(t.handle) {
		t.attributes.deleteAll(t.handle)
	}
	datatypes.unshare(&t.sharedHandle)
}

// TypeSize is MPI_Type_size.
func (c *Call) TypeSize(h Handle, size Ref) { size.setCount(datatypes.get(h).size) }

// TypeGetExtent is MPI_Type_get_extent.
func (c *Call) TypeGetExtent(h Handle, lower, extent Ref) {
	c.TypeLb(h, lower)
	c.TypeExtent(h, extent)
}

// TypeGetTrueExtent is MPI_Type_get_true_extent.
func (c *Call) TypeGetTrueExtent(h Handle, lower, extent Ref) {
	t := datatypes.get(h)
	lower.set(t.trueLower)
	extent.set(t.trueUpper - t.trueLower)
}

// TypeExtent is MPI_Type_extent.
func (c *Call) TypeExtent(h Handle, extent Ref) { extent.setCount(datatypes.get(h).extent()) }

// TypeLb is MPI_Type_lb.
func (c *Call) TypeLb(h Handle, lower Ref) { lower.setCount(datatypes.get(h).lower.at) }

// TypeUb is MPI_Type_ub.
func (c *Call) TypeUb(h Handle, upper Ref) { upper.setCount(datatypes.get(h).upper.at) }

// TypeSetName is MPI_Type_set_name.
func (c *Call) TypeSetName(h Handle, name string) { datatypes.get(h).name = name }

// TypeGetName is MPI_Type_get_name.
func (c *Call) TypeGetName(h Handle, name Text, length Ref) {
	text := datatypes.nullName
	if h != datatypes.null {
		text = datatypes.get(h).name
	}
	length.set(name.set(text, limitOf("MPI_MAX_OBJECT_NAME")))
}

// GetAddress is MPI_Get_address.
func (c *Call) GetAddress(location Address, address Ref) { address.set(int(location)) }
