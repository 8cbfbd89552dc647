//go:build cgo

package binding

// Packed data is the bytes of the message, and nothing else.

// packedPart returns the next n bytes of a packed buffer, and moves position past them.
func packedPart(buffer Address, size int, position Ref, n int) []byte {
	start := position.get()
	switch {
	case start < 0 || size < 0:
		raise(errArg, "position is %d and the size %d; neither may be negative", start, size)
	case n > size-start:
		raise(errTruncate, "%d bytes from position %d do not fit in a packed buffer of %d", n, start, size)
	case buffer.isNull() && n > 0:
		raise(errBuffer, "the packed buffer is a null pointer")
	}
	position.set(start + n)
	return buffer.plus(start).bytes(n)
}

// Pack is MPI_Pack.
func (c *Call) Pack(in Address, count int, datatype Handle, out Address, size int, position Ref, _ *Comm) {
	b := bufferOf(in, count, datatype)
	b.Pack(packedPart(out, size, position, b.Size()), 0)
}

// Unpack is MPI_Unpack.
func (c *Call) Unpack(in Address, size int, position Ref, out Address, count int, datatype Handle, _ *Comm) {
	b := bufferOf(out, count, datatype)
	b.Unpack(packedPart(in, size, position, b.Size()), 0)
}

// PackSize is MPI_Pack_size.
func (c *Call) PackSize(count int, datatype Handle, _ *Comm, size Ref) {
	checkCount(count)
	size.setCount(product(count, datatypes.get(datatype).size))
}

func checkExternal(rep string) {
	if rep != external32.name {
		raise(errUnsupportedDatarep, "datarep is %q; data can be packed only as external32", rep)
	}
}

// externalPart returns the conversion of a buffer, and its part of a packed one. The conversion is nil if there is nothing to do.
func externalPart(rep string, data items, packed Address, size int, position Ref) (*conversion, []byte) {
	checkExternal(rep)
	if b := bufferOf(data.base, data.count, data.datatype); b.Size() == 0 {
		return nil, nil
	}
	k := external32.newConversion(data)
	return k, packedPart(packed, size, position, k.size())
}

// PackExternal is MPI_Pack_external.
func (c *Call) PackExternal(rep string, in Address, count int, datatype Handle, out Address, size int, position Ref) {
	if k, part := externalPart(rep, items{in, count, datatype}, out, size, position); k != nil {
		k.encode(part)
	}
}

// UnpackExternal is MPI_Unpack_external.
func (c *Call) UnpackExternal(rep string, in Address, size int, position Ref, out Address, count int, datatype Handle) {
	if k, part := externalPart(rep, items{out, count, datatype}, in, size, position); k != nil {
		k.decode(part, k.elementsIn(len(part)))
	}
}

// PackExternalSize is MPI_Pack_external_size.
func (c *Call) PackExternalSize(rep string, count int, datatype Handle, size Ref) {
	checkExternal(rep)
	checkCount(count)
	size.set(product(count, external32.shapeOf(datatypes.get(datatype)).size))
}
