package pmix

// Dialect is a revision of the encoding, as named in the handshake.
type Dialect string

// The dialects. V3 has fixed-width integers; the others have varints.
const (
	V3  Dialect = "v3"
	V4  Dialect = "v4"
	V41 Dialect = "v41"
)

// Format is how one connection packs its items.
type Format struct {
	Dialect   Dialect
	Described bool // every item carries its type code
}

const (
	bufferPlain     = 1
	bufferDescribed = 2
)

func bufferType(described bool) byte {
	if described {
		return bufferDescribed
	}
	return bufferPlain
}

// integer is the wire shape of a Number. A zero width marks any other type.
type integer struct {
	width  uint8
	signed bool
}

var integers = [...]integer{
	TypeBool: {1, false}, TypeByte: {1, false}, TypePersistence: {1, false},
	TypePointer: {1, false}, TypeScope: {1, false}, TypeRange: {1, false},
	TypeCommand: {1, false}, TypeProcState: {1, false},
	TypeInt8: {1, true}, TypeInt16: {2, true}, TypeInt32: {4, true}, TypeInt64: {8, true},
	TypeUint8: {1, false}, TypeUint16: {2, false}, TypeUint32: {4, false}, TypeUint64: {8, false},
	TypeSize: {8, false}, TypePID: {4, false}, TypeInt: {4, true},
	TypeUint: {4, true}, // libpmix packs it as an int
	TypeTime: {8, false}, TypeStatus: {4, true}, TypeRank: {4, false},
	TypeInfoFlags: {4, false}, TypeType: {2, false},
}

func (t Type) integer() integer {
	if int(t) < len(integers) {
		return integers[t]
	}
	return integer{}
}

// narrow cuts bits down to the integer's width, extending its sign.
func (i integer) narrow(bits uint64) uint64 {
	unused := 64 - 8*i.width
	if i.signed {
		return uint64(int64(bits<<unused) >> unused)
	}
	return bits << unused >> unused
}

// widthPrefix gives the fixed-width type whose code precedes a run of a C type
// whose width depends on the host.
func (f Format) widthPrefix(t Type) (Type, bool) {
	switch t {
	case TypePID:
		return TypeUint32, true
	case TypeSize:
		return TypeUint64, f.Dialect == V3
	case TypeInt, TypeUint:
		return TypeInt32, f.Dialect == V3
	}
	return 0, false
}

// wireType replaces the types that v3 lacks with older ones of the same layout.
func (f Format) wireType(t Type) Type {
	switch {
	case f.Dialect == V3 && t == TypeNamespace:
		return TypeString
	case f.Dialect == V3 && t == TypeCompressedBytes:
		return TypeBytes
	}
	return t
}
