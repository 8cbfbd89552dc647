//go:build cgo

package binding

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
)

// external32 is the standard's portable datarep: big-endian, with IEEE numbers, and with nothing between elements.
var external32 = datarep{
	name:   "external32",
	sizeOf: func(t *dataType) int { return externalFormOf(t.operand).size },
	encode: encodeExternal,
	decode: decodeExternal,
}

// An externalForm is how external32 stores a basic datatype.
type externalForm struct {
	name       string // without MPI_, if it is irregular
	size       int
	number     int  // the bytes of each number in it, of which a complex has two
	signed     bool // matters only if it is shorter than in memory
	longDouble bool // stored with quadruple precision
}

// irregularForms has the forms that do not follow from the size in memory.
var irregularForms = sync.OnceValue(func() map[*operand]externalForm {
	forms := map[*operand]externalForm{}
	for _, form := range []externalForm{
		{name: "LONG", size: 4, number: 4, signed: true},
		{name: "UNSIGNED_LONG", size: 4, number: 4},
		{name: "WCHAR", size: 2, number: 2},
	} {
		forms[namedShapes[form.name].operand] = form
	}
	return forms
})

func externalFormOf(o *operand) externalForm {
	if form, ok := irregularForms()[o]; ok {
		return form
	}
	form := externalForm{size: o.size, number: o.size, longDouble: strings.HasSuffix(o.cType, "long_double")}
	if o.family == complexes {
		form.number /= 2
	}
	return form
}

// eachStretch cuts the first elements of a buffer into stretches of one basic datatype. It gives
// visit each one's stored bytes, the position of its bytes in the buffer, and room for those.
func (k *conversion) eachStretch(stored []byte, elements int, visit func(form externalForm, stored, native []byte, position int)) {
	const maxStretch = 64 << 10
	room := make([]byte, min(k.datatype.bytesOf(elements), maxStretch))
	position := 0
	k.datatype.eachBasic(k.count, func(o *operand, count int) bool {
		form := externalFormOf(o)
		for count = min(count, elements); count > 0; {
			n := min(count, len(room)/o.size)
			visit(form, stored[:n*form.size], room[:n*o.size], position)
			stored = stored[n*form.size:]
			position += n * o.size
			count -= n
			elements -= n
		}
		return elements > 0
	})
}

// eachBasic yields the signature of count copies of s, until yield returns false.
func (s *shape) eachBasic(count int, yield func(o *operand, count int) bool) bool {
	if s.operand != nil && s.operand.family != pairs {
		return yield(s.operand, count*s.elements)
	}
	for range count {
		for _, m := range s.members {
			if !m.eachBasic(m.count, yield) {
				return false
			}
		}
	}
	return true
}

func encodeExternal(k *conversion, stored []byte, elements int) {
	buffer := k.datatype.at(k.base, k.count)
	k.eachStretch(stored, elements, func(form externalForm, stored, native []byte, position int) {
		buffer.Pack(native, position)
		if form.longDouble {
			longDoublesToQuads(native)
		}
		if len(stored) < len(native) {
			form.narrow(native)
		}
		swapBytes(stored, native, form.number)
	})
}

func decodeExternal(k *conversion, stored []byte, elements int) {
	buffer := k.datatype.at(k.base, k.count)
	k.eachStretch(stored, elements, func(form externalForm, stored, native []byte, position int) {
		swapBytes(native[:len(stored)], stored, form.number)
		if len(stored) < len(native) {
			form.widen(native)
		}
		if form.longDouble {
			quadsToLongDoubles(native)
		}
		buffer.Unpack(native, position)
	})
}

// swapBytes fills dst from src, with each number of the given size reversed.
func swapBytes(dst, src []byte, size int) {
	switch size {
	case 1:
		copy(dst, src)
	case 4:
		for i := 0; i < len(dst); i += 4 {
			binary.BigEndian.PutUint32(dst[i:], binary.LittleEndian.Uint32(src[i:]))
		}
	case 8:
		for i := 0; i < len(dst); i += 8 {
			binary.BigEndian.PutUint64(dst[i:], binary.LittleEndian.Uint64(src[i:]))
		}
	default:
		copy(dst, src)
		for number := range slices.Chunk(dst, size) {
			slices.Reverse(number)
		}
	}
}

// narrow halves each integer in b, and moves them to its first half. It refuses one that would change.
func (form externalForm) narrow(b []byte) {
	for i := 0; i < len(b)/2; i += form.size {
		low, high := b[2*i:][:form.size], b[2*i+form.size:][:form.size]
		fill := form.extension(low)
		if slices.ContainsFunc(high, func(b byte) bool { return b != fill }) {
			raise(errConversion, "a value does not fit in the %d bytes that external32 gives MPI_%s", form.size, form.name)
		}
		copy(b[i:], low)
	}
}

// widen is the inverse of narrow.
func (form externalForm) widen(b []byte) {
	for i := len(b)/2 - form.size; i >= 0; i -= form.size {
		low, high := b[2*i:][:form.size], b[2*i+form.size:][:form.size]
		copy(low, b[i:])
		for j := range high {
			high[j] = form.extension(low)
		}
	}
}

// extension returns the byte that lengthens a little-endian integer.
func (form externalForm) extension(integer []byte) byte {
	if form.signed && integer[len(integer)-1] >= 0x80 {
		return 0xff
	}
	return 0
}
