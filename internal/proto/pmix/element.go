package pmix

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
)

// element reads one element of type t. It is nil after an error.
func (d *Decoder) element(t Type) Value { return d.elementAs(t, d.integerType(t)) }

func (d *Decoder) elementsOf(t Type, n int) []Value {
	if n == 0 || t == TypeUndefined {
		return nil
	}
	packedAs := d.integerType(t)
	var items []Value
	for ; n > 0 && d.err == nil; n-- {
		items = append(items, d.elementAs(t, packedAs))
	}
	return items
}

// integerType reads the width prefix of a run of t, if it has one, and returns the
// type in which the run's elements travel.
func (d *Decoder) integerType(t Type) Type {
	if _, ok := d.format.widthPrefix(t); !ok {
		return t
	}
	packedAs := d.typeCode()
	if packedAs < TypeInt8 || packedAs > TypeUint64 || packedAs == TypeUint {
		d.fail(ErrMalformed, "type %d is carried as type %d, not as an integer", t, packedAs)
	}
	return packedAs
}

func (d *Decoder) elementAs(t, packedAs Type) Value {
	d.countElement()
	if d.depth >= MaxDepth {
		d.fail(ErrLimit, "nested more than %d deep", MaxDepth)
	}
	if d.err != nil {
		return nil
	}
	var v Value
	if shape := t.integer(); shape.width > 0 {
		v = Number{t, shape.narrow(d.number(packedAs))}
	} else {
		d.depth++
		v = d.compound(t)
		d.depth--
	}
	if d.err != nil {
		return nil
	}
	return v
}

func (d *Decoder) countElement() {
	d.elements++
	if d.elements > MaxElements {
		d.fail(ErrLimit, "more than %d elements", MaxElements)
	}
}

// compound relies on Go evaluating the calls in a literal from left to right.
func (d *Decoder) compound(t Type) Value {
	switch t {
	case TypeUndefined:
		return Undefined{}
	case TypeString:
		return String(d.string())
	case TypeNamespace:
		return Namespace(d.string())
	case TypeFloat, TypeDouble:
		return Real{t, d.string()}
	case TypeTimeval:
		return Timeval{int64(d.number(TypeInt64)), int64(d.number(TypeInt64))}
	case TypeBytes:
		return Bytes(d.bytes())
	case TypeCompressedBytes:
		return CompressedBytes(d.bytes())
	case TypeCompressedString:
		return String(d.inflate(d.take(d.size())))
	case TypeBuffer:
		return Buffer{d.number(TypeByte) == bufferDescribed, d.bytes()}
	case TypeValue:
		return Boxed{d.value()}
	case TypeProc:
		return d.proc()
	case TypeInfo:
		return Info{d.string(), uint32(d.number(TypeInfoFlags)), d.value()}
	case TypeKVal:
		return KVal{d.string(), d.value()}
	case TypePData:
		return PData{d.proc(), d.string(), d.value()}
	case TypeApp:
		return App{
			d.string(), d.strings(d.scalar(TypeInt)), d.strings(d.number(TypeInt32)),
			d.string(), int32(d.scalar(TypeInt)), d.infos(),
		}
	case TypeQuery:
		return Query{d.strings(d.number(TypeInt32)), d.infos()}
	case TypeEnvar:
		return Envar{d.string(), d.string(), byte(d.number(TypeByte))}
	case TypeArray:
		return d.array()
	}
	d.fail(ErrUnknownType, "code %d", t)
	return nil
}

func (d *Decoder) array() Array {
	elem := d.typeCode()
	a := Array{elem, d.elementsOf(elem, d.size())}
	if elem == TypeCompressedString {
		a.Elem = TypeString
	}
	return a
}

func (d *Decoder) value() Value { return d.element(d.typeCode()) }
func (d *Decoder) proc() Proc   { return Proc{d.string(), Rank(d.number(TypeRank))} }

func (d *Decoder) infos() []Info {
	return ItemsOf[Info](Array{Items: d.elementsOf(TypeInfo, d.size())})
}

func (d *Decoder) string() string {
	b := d.take(d.length(d.number(TypeInt32)))
	if len(b) == 0 {
		return ""
	}
	if b[len(b)-1] != 0 {
		d.fail(ErrMalformed, "a string does not end in NUL")
	}
	return string(b[:len(b)-1])
}

func (d *Decoder) strings(count uint64) []string {
	var l []string
	for n := d.length(count); n > 0 && d.err == nil; n-- {
		d.countElement()
		l = append(l, d.string())
	}
	return l
}

func (d *Decoder) bytes() []byte { return append([]byte(nil), d.take(d.size())...) }

// inflate expands a length in the sender's byte order and a zlib stream.
func (d *Decoder) inflate(packed []byte) string {
	const lengthField = 4
	if len(packed) < lengthField {
		d.fail(ErrMalformed, "a compressed string has no length")
		return ""
	}
	want := int64(binary.NativeEndian.Uint32(packed))
	if want > int64(MaxInflated-d.inflated) {
		d.fail(ErrLimit, "compressed strings expand to more than %d bytes", MaxInflated)
		return ""
	}
	d.inflated += int(want)
	var plain []byte
	z, err := zlib.NewReader(bytes.NewReader(packed[lengthField:]))
	if err == nil {
		plain, err = io.ReadAll(io.LimitReader(z, want+1))
	}
	if err != nil {
		d.fail(ErrMalformed, "a compressed string: %v", err)
	} else if int64(len(plain)) != want {
		d.fail(ErrMalformed, "a compressed string does not have its stated length %d", want)
	}
	return string(bytes.TrimSuffix(plain, []byte{0}))
}

func (d *Decoder) typeCode() Type       { return Type(d.number(TypeUint16)) }
func (d *Decoder) scalar(t Type) uint64 { return d.number(d.integerType(t)) }
func (d *Decoder) size() int            { return d.length(d.scalar(TypeSize)) }

// length checks a count of things that take at least a byte each, so that
// a peer cannot make the decoder allocate for bytes that it has not sent.
func (d *Decoder) length(n uint64) int {
	if n > uint64(len(d.rest)) {
		d.fail(ErrMalformed, "a length of %d with %d bytes left", int64(n), len(d.rest))
		return 0
	}
	return int(n)
}

func (d *Decoder) take(n int) []byte {
	if n > len(d.rest) {
		d.fail(ErrMalformed, "it ends early")
	}
	if d.err != nil {
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *Decoder) number(t Type) uint64 {
	shape := t.integer()
	var bits uint64
	if shape.width <= 1 || d.format.Dialect == V3 {
		for _, b := range d.take(int(shape.width)) {
			bits = bits<<8 | uint64(b)
		}
		return shape.narrow(bits)
	}
	bits = d.varint()
	if shape.signed {
		bits = bits>>1 ^ -(bits & 1)
	}
	if bits != shape.narrow(bits) {
		d.fail(ErrMalformed, "a number overflows type %d", t)
		return 0
	}
	return bits
}

func (d *Decoder) varint() (bits uint64) {
	for shift := 0; ; shift += 7 {
		b := d.take(1)
		if b == nil {
			return 0
		}
		if shift == 56 || b[0] < 0x80 {
			return bits | uint64(b[0])<<shift
		}
		bits |= uint64(b[0]&0x7f) << shift
	}
}
