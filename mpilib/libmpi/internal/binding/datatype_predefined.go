//go:build cgo

package binding

import (
	"fmt"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// An operand is what the predefined operators see in a predefined datatype.
type operand struct {
	family family
	size   int
	kind   datatype.Kind // if Go has such a number
	cType  string        // its name in kernels.c or halfKernels, if they have it
}

// A family is a group of datatypes to which the same operators apply.
type family uint8

const (
	integers family = 1 << iota
	reals
	complexes
	logicals
	bytes
	pairs
)

// basicTypes lists the datatypes of one element, without MPI_. The sizes are those of 64-bit Linux and gfortran.
var basicTypes = []struct {
	names string
	operand
}{
	{"SIGNED_CHAR INT8_T INTEGER1", operand{integers, 1, datatype.Int8, "int8"}},
	{"SHORT INT16_T INTEGER2", operand{integers, 2, datatype.Int16, "int16"}},
	{"INT INT32_T INTEGER INTEGER4", operand{integers, 4, datatype.Int32, "int32"}},
	{"LONG", operand{integers, 8, datatype.Int64, "int64"}}, // apart, since external32 makes it shorter
	{"LONG_LONG_INT INT64_T INTEGER8 AINT COUNT OFFSET", operand{integers, 8, datatype.Int64, "int64"}},
	{"INTEGER16", operand{integers, 16, datatype.NoKind, "int128"}},
	{"UNSIGNED_CHAR UINT8_T", operand{integers, 1, datatype.Uint8, "int8"}},
	{"UNSIGNED_SHORT UINT16_T", operand{integers, 2, datatype.Uint16, "int16"}},
	{"UNSIGNED UINT32_T", operand{integers, 4, datatype.Uint32, "int32"}},
	{"UNSIGNED_LONG", operand{integers, 8, datatype.Uint64, "int64"}},
	{"UNSIGNED_LONG_LONG UINT64_T", operand{integers, 8, datatype.Uint64, "int64"}},
	{"CHAR CHARACTER", operand{integers, 1, charKind(), "int8"}},
	{"FLOAT REAL REAL4", operand{reals, 4, datatype.Float32, ""}},
	{"DOUBLE DOUBLE_PRECISION REAL8", operand{reals, 8, datatype.Float64, ""}},
	{"FLOAT16_T REAL2", operand{reals, 2, datatype.NoKind, "half"}},
	{"LONG_DOUBLE", operand{reals, 16, datatype.NoKind, "long_double"}},
	{"REAL16", operand{reals, 16, datatype.NoKind, "quad"}},
	{"C_COMPLEX CXX_FLOAT_COMPLEX COMPLEX COMPLEX8", operand{complexes, 8, datatype.Complex64, ""}},
	{"C_DOUBLE_COMPLEX CXX_DOUBLE_COMPLEX DOUBLE_COMPLEX COMPLEX16", operand{complexes, 16, datatype.Complex128, ""}},
	{"C_LONG_DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX", operand{complexes, 32, datatype.NoKind, "complex_long_double"}},
	{"COMPLEX4", operand{complexes, 4, datatype.NoKind, "complex_half"}},
	{"COMPLEX32", operand{complexes, 32, datatype.NoKind, "complex_quad"}},
	{"C_BOOL CXX_BOOL", operand{logicals, 1, datatype.Bool, "int8"}},
	{"LOGICAL1", operand{logicals, 1, datatype.NoKind, "int8"}},
	{"LOGICAL2", operand{logicals, 2, datatype.NoKind, "int16"}},
	{"LOGICAL LOGICAL4", operand{logicals, 4, datatype.NoKind, "int32"}},
	{"LOGICAL8", operand{logicals, 8, datatype.NoKind, "int64"}},
	{"LOGICAL16", operand{logicals, 16, datatype.NoKind, "int128"}},
	{"BYTE", operand{bytes, 1, datatype.Uint8, ""}},
	{"PACKED", operand{size: 1}},
	{"WCHAR", operand{size: 4}},
}

// pairTypes lists the datatypes of MPI_MINLOC and MPI_MAXLOC.
var pairTypes = []struct{ name, value, index, cType string }{
	{"FLOAT_INT", "FLOAT", "INT", "float_int"},
	{"DOUBLE_INT", "DOUBLE", "INT", "double_int"},
	{"LONG_DOUBLE_INT", "LONG_DOUBLE", "INT", "long_double_int"},
	{"SHORT_INT", "SHORT", "INT", "short_int"},
	{"2INT", "INT", "INT", "int_int"},
	{"LONG_INT", "LONG", "INT", "long_int"},
	{"2INTEGER", "INTEGER", "INTEGER", "int_int"},
	{"2REAL", "REAL", "REAL", "float_float"},
	{"2DOUBLE_PRECISION", "DOUBLE_PRECISION", "DOUBLE_PRECISION", "double_double"},
}

func charKind() datatype.Kind {
	if charIsSigned {
		return datatype.Int8
	}
	return datatype.Uint8
}

// namedShapes has those of the predefined datatypes, without MPI_, even if the ABI lacks the name.
var namedShapes = map[string]*shape{}

func predefineDatatypes() {
	predefine := func(name string, s *shape) {
		namedShapes[name] = s
		t := &dataType{shape: s, name: "MPI_" + name, committed: true, recipe: recipe{combiner: "MPI_COMBINER_NAMED"}}
		t.sharedHandle = sharedHandle{datatypes.predefine(t.name, t), 1}
	}
	for i := range basicTypes {
		s := basicShape(&basicTypes[i].operand)
		for name := range strings.FieldsSeq(basicTypes[i].names) {
			predefine(name, s)
		}
	}
	for _, p := range pairTypes {
		value, index := namedShapes[p.value], namedShapes[p.index]
		s := compose(value.row(0, 1), index.row(max(value.size, index.size), 1)).padded()
		s.operand = &operand{family: pairs, size: s.size, cType: p.cType}
		predefine(p.name, s)
	}
	// MPI-1's markers, which MPICH's ABI keeps.
	marker := bound{exists: true, explicit: true}
	predefine("LB", &shape{lower: marker, upper: bound{exists: true}, alignment: 1, wire: rawBytes})
	predefine("UB", &shape{lower: bound{exists: true}, upper: marker, alignment: 1, wire: rawBytes})
}

func basicShape(o *operand) *shape {
	s := &shape{
		typemap: datatype.Basic(o.size), size: o.size, isRun: true,
		lower: bound{exists: true}, upper: bound{at: o.size, exists: true}, trueUpper: o.size,
		alignment: o.size, elements: 1, wire: rawBytes, operand: o,
	}
	if o.family == complexes {
		s.alignment /= 2
	}
	// Programs use the types of one byte for any data, and for each other.
	if o.kind != datatype.NoKind && o.size > 1 {
		s.wire = o.goType()
	}
	return s
}

// goType returns the type that a Go rank would give the operand, or the zero Type.
func (o *operand) goType() datatype.Type {
	if o.kind == datatype.NoKind {
		return datatype.Type{}
	}
	return datatype.Type{Code: uint32(o.kind), Size: uint32(o.size)}
}

// TypeMatchSize is MPI_Type_match_size.
func (c *Call) TypeMatchSize(class, size int, handle Ref) {
	for _, name := range []string{"INTEGER", "REAL", "COMPLEX"} {
		match := constant(fmt.Sprint("MPI_", name, size))
		if class == constant("MPI_TYPECLASS_"+name) && match != absent {
			handle.set(match)
			return
		}
	}
	raise(errArg, "no datatype of class %d has %d bytes", class, size)
}

// TypeGetValueIndex is MPI_Type_get_value_index. The only pairs are those that have names.
func (c *Call) TypeGetValueIndex(value, index Handle, pair Ref) {
	datatypes.get(value)
	datatypes.get(index)
	pair.setHandle(datatypes.null)
	for _, p := range pairTypes {
		if value == namedType(p.value) && index == namedType(p.index) {
			pair.setHandle(namedType(p.name))
		}
	}
}

// namedType returns the handle of a predefined datatype, given its name without MPI_.
func namedType(name string) Handle { return Handle(constant("MPI_" + name)) }
