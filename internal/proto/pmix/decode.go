package pmix

import "fmt"

// Decoder reads the items of a payload. After the first error every read gives
// a zero value, so a caller reads all its fields and then checks [Decoder.Err].
// Results never alias the payload.
type Decoder struct {
	format Format
	rest   []byte
	*decodeState
}

// decodeState is shared by a message's decoder and those of the blobs inside it.
type decodeState struct {
	err                       error
	elements, depth, inflated int
}

// NewDecoder starts reading a payload.
func (f Format) NewDecoder(payload []byte) *Decoder {
	return &Decoder{format: f, rest: payload, decodeState: &decodeState{}}
}

// Err returns the first error, in this decoder or one derived from it.
func (d *Decoder) Err() error { return d.err }

// More reports whether there is something left to read, and no error so far.
func (d *Decoder) More() bool { return d.err == nil && len(d.rest) > 0 }

// Items reads one item of type t and returns its elements.
func (d *Decoder) Items(t Type) []Value { return d.elementsOf(t, d.itemHeader(t)) }

// Item reads one item that holds one element of type t. It is nil after an error.
func (d *Decoder) Item(t Type) Value {
	if n := d.itemHeader(t); n != 1 {
		d.fail(ErrMalformed, "an item of type %d has %d elements, not 1", t, n)
	}
	return d.element(t)
}

// Number reads an item of an integer-like type.
func (d *Decoder) Number(t Type) uint64 { return readItem[Number](d, t).Bits }

// Command reads a command.
func (d *Decoder) Command() Command { return Command(d.Number(TypeCommand)) }

// Status reads a status.
func (d *Decoder) Status() Status { return Status(d.Number(TypeStatus)) }

// Scope reads a scope.
func (d *Decoder) Scope() Scope { return Scope(d.Number(TypeScope)) }

// Range reads a range.
func (d *Decoder) Range() Range { return Range(d.Number(TypeRange)) }

// Rank reads a rank.
func (d *Decoder) Rank() Rank { return Rank(d.Number(TypeRank)) }

// Size reads a size.
func (d *Decoder) Size() uint64 { return d.Number(TypeSize) }

// Text reads a string.
func (d *Decoder) Text() string { return string(readItem[String](d, TypeString)) }

// Proc reads a proc.
func (d *Decoder) Proc() Proc { return readItem[Proc](d, TypeProc) }

// KVals reads kval items to the end of the payload.
func (d *Decoder) KVals() []KVal {
	var kvals []KVal
	for d.More() {
		kvals = append(kvals, readItem[KVal](d, TypeKVal))
	}
	return kvals
}

// Keys reads a size and that many string items.
func (d *Decoder) Keys() []string {
	var keys []string
	for n := d.Size(); n > 0 && d.err == nil; n-- {
		keys = append(keys, d.Text())
	}
	return keys
}

// Procs reads a list: a size, and unless it is 0 one item with every element.
func (d *Decoder) Procs() []Proc { return readList[Proc](d, TypeProc) }

// Infos reads a list.
func (d *Decoder) Infos() Infos { return readList[Info](d, TypeInfo) }

// Apps reads a list.
func (d *Decoder) Apps() []App { return readList[App](d, TypeApp) }

// PDatas reads a list.
func (d *Decoder) PDatas() []PData { return readList[PData](d, TypePData) }

// Queries reads a list.
func (d *Decoder) Queries() []Query { return readList[Query](d, TypeQuery) }

// Statuses reads a list.
func (d *Decoder) Statuses() []Status {
	var statuses []Status
	for _, n := range readList[Number](d, TypeStatus) {
		statuses = append(statuses, Status(n.Bits))
	}
	return statuses
}

// Blob reads a bytes item and returns a decoder for the items inside it.
func (d *Decoder) Blob() *Decoder { return d.Inside(readItem[Bytes](d, TypeBytes)) }

// Buffer reads a buffer item and returns a decoder for the items inside it.
func (d *Decoder) Buffer() *Decoder {
	b := readItem[Buffer](d, TypeBuffer)
	inner := d.Inside(b.Data)
	inner.format.Described = b.Described
	return inner
}

// Inside returns a decoder for packed items that d's message held as bytes. It
// shares d's error and limits.
func (d *Decoder) Inside(packed []byte) *Decoder {
	return &Decoder{format: d.format, rest: packed, decodeState: d.decodeState}
}

func readItem[T Value](d *Decoder, t Type) T {
	v, _ := d.Item(t).(T)
	return v
}

func readList[T Value](d *Decoder, t Type) []T {
	n := d.Size()
	if n == 0 {
		return nil
	}
	items := d.Items(t)
	if uint64(len(items)) != n {
		d.fail(ErrMalformed, "a list of %d holds %d elements", n, len(items))
	}
	return ItemsOf[T](Array{Items: items})
}

func (d *Decoder) itemHeader(t Type) int {
	d.expectType(TypeInt32)
	n := d.length(d.number(TypeInt32))
	d.expectType(d.format.wireType(t))
	return n
}

func (d *Decoder) expectType(want Type) {
	if !d.format.Described {
		return
	}
	if got := d.typeCode(); got != want {
		d.fail(ErrMalformed, "found type %d where type %d belongs", got, want)
	}
}

func (d *Decoder) fail(kind error, format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
	}
}
