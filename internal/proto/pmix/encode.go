package pmix

import "slices"

// Encoder builds a payload. Each exported method appends packed items and
// returns the encoder, so that calls chain.
type Encoder struct {
	format Format
	buf    []byte
}

// NewEncoder starts an empty payload.
func (f Format) NewEncoder() *Encoder { return &Encoder{format: f} }

// Payload returns what has been encoded.
func (e *Encoder) Payload() []byte { return e.buf }

// Grow makes room for n more bytes.
func (e *Encoder) Grow(n int) { e.buf = slices.Grow(e.buf, n) }

// Reset empties the payload, and keeps its memory.
func (e *Encoder) Reset() *Encoder {
	e.buf = e.buf[:0]
	return e
}

// Item appends one element of v's own type. Wrap v in [Boxed] to send a "value".
func (e *Encoder) Item(v Value) *Encoder {
	e.itemHeader(v.Type(), 1)
	e.element(v)
	return e
}

// Command appends a command.
func (e *Encoder) Command(c Command) *Encoder { return e.Item(Number{TypeCommand, uint64(c)}) }

// Status appends a status.
func (e *Encoder) Status(s Status) *Encoder { return e.Item(StatusValue(s)) }

// Scope appends a scope.
func (e *Encoder) Scope(s Scope) *Encoder { return e.Item(Number{TypeScope, uint64(s)}) }

// Range appends a range.
func (e *Encoder) Range(r Range) *Encoder { return e.Item(Number{TypeRange, uint64(r)}) }

// Rank appends a rank.
func (e *Encoder) Rank(r Rank) *Encoder { return e.Item(RankValue(r)) }

// Size appends a size.
func (e *Encoder) Size(n uint64) *Encoder { return e.Item(Size(n)) }

// Text appends a string.
func (e *Encoder) Text(s string) *Encoder { return e.Item(String(s)) }

// KVals appends one item for each key.
func (e *Encoder) KVals(kvals []KVal) *Encoder {
	for _, kv := range kvals {
		e.Item(kv)
	}
	return e
}

// Keys appends a size and then one string item for each key, as lookup does.
func (e *Encoder) Keys(keys []string) *Encoder {
	e.Size(uint64(len(keys)))
	for _, key := range keys {
		e.Text(key)
	}
	return e
}

// Procs appends a list: a size, and unless it is 0 one item with every element.
func (e *Encoder) Procs(l []Proc) *Encoder { return appendList(e, TypeProc, l) }

// Infos appends a list.
func (e *Encoder) Infos(l []Info) *Encoder { return appendList(e, TypeInfo, l) }

// Apps appends a list.
func (e *Encoder) Apps(l []App) *Encoder { return appendList(e, TypeApp, l) }

// PDatas appends a list.
func (e *Encoder) PDatas(l []PData) *Encoder { return appendList(e, TypePData, l) }

// Queries appends a list.
func (e *Encoder) Queries(l []Query) *Encoder { return appendList(e, TypeQuery, l) }

// Statuses appends a list.
func (e *Encoder) Statuses(l []Status) *Encoder {
	numbers := make([]Number, len(l))
	for i, s := range l {
		numbers[i] = StatusValue(s)
	}
	return appendList(e, TypeStatus, numbers)
}

// Blob appends the payload of inner as a bytes item.
func (e *Encoder) Blob(inner *Encoder) *Encoder { return e.Item(Bytes(inner.buf)) }

// Buffer appends the payload of inner as a buffer item.
func (e *Encoder) Buffer(inner *Encoder) *Encoder {
	return e.Item(Buffer{Described: inner.format.Described, Data: inner.buf})
}

func appendList[T Value](e *Encoder, t Type, l []T) *Encoder {
	e.Size(uint64(len(l)))
	if len(l) > 0 {
		e.itemHeader(t, len(l))
		appendElements(e, t, l)
	}
	return e
}

func appendElements[T Value](e *Encoder, t Type, l []T) {
	if prefix, ok := e.format.widthPrefix(t); ok && len(l) > 0 {
		e.typeCode(prefix)
	}
	for _, v := range l {
		v.encode(e)
	}
}

func (e *Encoder) itemHeader(t Type, count int) {
	if e.format.Described {
		e.typeCode(TypeInt32)
	}
	e.int32(count)
	if e.format.Described {
		e.typeCode(t)
	}
}

func (e *Encoder) element(v Value) {
	if prefix, ok := e.format.widthPrefix(v.Type()); ok {
		e.typeCode(prefix)
	}
	v.encode(e)
}

func (e *Encoder) value(v Value) {
	if v == nil {
		v = Undefined{}
	}
	e.typeCode(v.Type())
	e.element(v)
}

func (e *Encoder) number(t Type, bits uint64) {
	shape := t.integer()
	bits = shape.narrow(bits)
	if shape.width == 1 || e.format.Dialect == V3 {
		for shift := 8 * (int(shape.width) - 1); shift >= 0; shift -= 8 {
			e.buf = append(e.buf, byte(bits>>shift))
		}
		return
	}
	if shape.signed {
		bits = bits<<1 ^ uint64(int64(bits)>>63)
	}
	// Unlike encoding/binary's varint, the ninth byte holds eight bits.
	for n := 0; n < 8 && bits >= 0x80; n++ {
		e.buf = append(e.buf, byte(bits)|0x80)
		bits >>= 7
	}
	e.buf = append(e.buf, byte(bits))
}

func (e *Encoder) typeCode(t Type) { e.number(TypeUint16, uint64(e.format.wireType(t))) }
func (e *Encoder) int32(n int)     { e.number(TypeInt32, uint64(n)) }
func (e *Encoder) size(n int)      { e.element(Size(uint64(n))) }

func (e *Encoder) string(s string) {
	e.int32(len(s) + 1)
	e.buf = append(append(e.buf, s...), 0)
}

func (e *Encoder) strings(l []string) {
	for _, s := range l {
		e.string(s)
	}
}

func (e *Encoder) bytes(b []byte) {
	e.size(len(b))
	e.buf = append(e.buf, b...)
}

func (e *Encoder) infos(l []Info) {
	e.size(len(l))
	appendElements(e, TypeInfo, l)
}

func (Undefined) encode(*Encoder)           {}
func (v Number) encode(e *Encoder)          { e.number(v.Kind, v.Bits) }
func (v Real) encode(e *Encoder)            { e.string(v.Text) }
func (v String) encode(e *Encoder)          { e.string(string(v)) }
func (v Namespace) encode(e *Encoder)       { e.string(string(v)) }
func (v Bytes) encode(e *Encoder)           { e.bytes(v) }
func (v CompressedBytes) encode(e *Encoder) { e.bytes(v) }
func (v Boxed) encode(e *Encoder)           { e.value(v.Value) }

func (v Timeval) encode(e *Encoder) {
	e.number(TypeInt64, uint64(v.Sec))
	e.number(TypeInt64, uint64(v.Usec))
}

func (v Proc) encode(e *Encoder) {
	e.string(v.Namespace)
	e.number(TypeRank, uint64(v.Rank))
}

func (v App) encode(e *Encoder) {
	e.string(v.Command)
	e.element(Int(int32(len(v.Args))))
	e.strings(v.Args)
	e.int32(len(v.Env))
	e.strings(v.Env)
	e.string(v.Dir)
	e.element(Int(v.Count))
	e.infos(v.Infos)
}

func (v Info) encode(e *Encoder) {
	e.string(v.Key)
	e.number(TypeInfoFlags, uint64(v.Flags))
	e.value(v.Value)
}

func (v PData) encode(e *Encoder) {
	v.Proc.encode(e)
	e.string(v.Key)
	e.value(v.Value)
}

func (v Buffer) encode(e *Encoder) {
	e.buf = append(e.buf, bufferType(v.Described))
	e.bytes(v.Data)
}

func (v KVal) encode(e *Encoder) {
	e.string(v.Key)
	e.value(v.Value)
}

func (v Array) encode(e *Encoder) {
	e.typeCode(v.Elem)
	e.size(len(v.Items))
	appendElements(e, v.Elem, v.Items)
}

func (v Query) encode(e *Encoder) {
	e.int32(len(v.Keys))
	e.strings(v.Keys)
	e.infos(v.Qualifiers)
}

func (v Envar) encode(e *Encoder) {
	e.string(v.Name)
	e.string(v.Value)
	e.buf = append(e.buf, v.Separator)
}
