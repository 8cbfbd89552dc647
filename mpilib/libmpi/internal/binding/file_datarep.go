//go:build cgo

package binding

import (
	"math"
	"runtime"
)

// A datarep is a way to store the predefined datatypes in a file. The zero value stores them as memory does.
type datarep struct {
	name   string
	sizeOf func(basic *dataType) int
	// encode and decode convert the first elements of a buffer. Either may be nil, which leaves the bytes as they are.
	encode, decode func(k *conversion, stored []byte, elements int)
}

var datareps = map[string]*datarep{
	"native":     {name: "native"},
	"internal":   {name: "internal"},
	"external32": &external32,
}

func datarepNamed(name string) *datarep {
	rep := datareps[name]
	if rep == nil {
		raise(errUnsupportedDatarep, "datarep is %q; it must be native, internal, external32, or one that the program has registered", name)
	}
	return rep
}

func (rep *datarep) converts(write bool) bool {
	if write {
		return rep.encode != nil
	}
	return rep.decode != nil
}

// shapeOf returns what t is in a file. Displacements that count elements grow with them, and those in bytes stay. Nothing is aligned.
func (rep *datarep) shapeOf(t *dataType) *shape {
	if rep.sizeOf == nil {
		return t.shape
	}
	return rep.rebuild(t, map[*dataType]*shape{})
}

func (rep *datarep) rebuild(t *dataType, known map[*dataType]*shape) *shape {
	s := known[t]
	switch {
	case s != nil:
	case t.recipe.build != nil:
		s = t.recipe.build(func(part *dataType) *shape { return rep.rebuild(part, known) })
	case t.size == 0:
		s = t.shape
	case t.elements == 1:
		s = basicShape(&operand{size: rep.sizeOf(t)})
		s.alignment = 1
	default:
		value, index := pairParts(t)
		first := rep.rebuild(value, known)
		s = compose(first.row(0, 1), rep.rebuild(index, known).row(first.size, 1))
	}
	known[t] = s
	return s
}

// pairParts returns the members of a datatype such as MPI_DOUBLE_INT.
func pairParts(t *dataType) (value, index *dataType) {
	for _, p := range pairTypes {
		if namedType(p.name) == t.handle {
			return predefinedType(p.value), predefinedType(p.index)
		}
	}
	raise(errType, "%s can be stored only with the datarep native", t.describe())
	return nil, nil
}

// A conversion is between a buffer of the program's and its elements in a datarep, end to end.
type conversion struct {
	rep      *datarep
	base     Address
	count    int
	datatype *dataType
	stored   *shape // the datatype in the datarep
}

// newConversion takes a buffer that has been checked.
func (rep *datarep) newConversion(data items) *conversion {
	t := datatypes.get(data.datatype)
	return &conversion{rep, data.base, data.count, t, rep.shapeOf(t)}
}

// size returns the length of the stored form.
func (k *conversion) size() int { return product(k.count, k.stored.size) }

// elementsIn returns how many whole elements the first bytes of the stored form hold.
func (k *conversion) elementsIn(bytes int) int {
	elements, _ := k.stored.elementsIn(bytes)
	return elements
}

func (k *conversion) encode(stored []byte) { k.rep.encode(k, stored, k.count*k.datatype.elements) }

func (k *conversion) decode(stored []byte, elements int) { k.rep.decode(k, stored, elements) }

// retain keeps the datatype's handle valid for the program's functions, until release. k may be nil.
func (k *conversion) retain() {
	if k != nil {
		k.datatype.retain()
	}
}

func (k *conversion) release() {
	if k != nil {
		k.datatype.release()
	}
}

// A userDatarep calls the functions of a datarep that the program has registered.
type userDatarep struct {
	name    string
	extent  Address
	state   int
	fortran bool
}

// RegisterDatarep is MPI_Register_datarep.
func (c *Call) RegisterDatarep(name string, read, write, extent Address, state int) {
	switch limit := limitOf("MPI_MAX_DATAREP_STRING"); {
	case name == "" || len(name) > limit:
		raise(errArg, "datarep has %d characters; it must have 1 to %d", len(name), limit)
	case datareps[name] != nil:
		raise(errDupDatarep, "the datarep %q exists already", name)
	case extent == 0:
		raiseNull("dtype_file_extent_fn")
	}
	u := userDatarep{name, extent, state, c.fortran}
	datareps[name] = &datarep{name: name, sizeOf: u.sizeOf, encode: u.converter(write), decode: u.converter(read)}
}

func (u userDatarep) sizeOf(t *dataType) int {
	var code, size int
	if u.fortran {
		_, out := byReference(u.extent, 0, t.handle.in(true), 0, u.state, 0)
		size, code = out[1], int(int32(out[3]))
	} else {
		cell := allocate(8)
		defer release(cell)
		code = callC(u.extent, int(t.handle), int(cell), u.state)
		size = cell.load(8)
	}
	if code != 0 || size < 1 {
		raise(errConversion, "the extent function of the datarep %q has returned %d for %s, with an extent of %d", u.name, code, t.describe(), size)
	}
	return size
}

func (u userDatarep) converter(function Address) func(*conversion, []byte, int) {
	if function == 0 {
		return nil
	}
	return func(k *conversion, stored []byte, elements int) {
		for position := 0; position < elements; position += math.MaxInt32 {
			count := min(elements-position, math.MaxInt32) // which may be an int
			if code := u.convert(function, k, count, stored[k.stored.bytesOf(position):], position); code != 0 {
				raise(errConversion, "a conversion function of the datarep %q has returned %d", u.name, code)
			}
		}
	}
}

func (u userDatarep) convert(function Address, k *conversion, count int, stored []byte, position int) (code int) {
	defer runtime.KeepAlive(stored)
	if !u.fortran {
		return callC(function, int(k.base), int(k.datatype.handle), count, int(addressOf(stored)), position, u.state)
	}
	cells := Array{first: Ref{at: allocate(5 * 8), width: 8}}
	defer release(cells.first.at)
	cells.write([]int{k.datatype.handle.in(true), count, position, u.state, 0})
	cell := func(i int) int { return int(cells.at(i).at) }
	callC(function, int(k.base), cell(0), cell(1), int(addressOf(stored)), cell(2), cell(3), cell(4))
	return cells.at(4).at.load(4)
}
