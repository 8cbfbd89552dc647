//go:build cgo

package binding

import "slices"

// A fortranKind is one of gfortran's, with its decimal precision and range, and the datatypes that are laid out like it.
type fortranKind struct {
	precision, exponent int
	name, complexName   string
}

var (
	integerKinds = []fortranKind{{0, 2, "INTEGER1", ""}, {0, 4, "INTEGER2", ""}, {0, 9, "INTEGER4", ""}, {0, 18, "INTEGER8", ""}, {0, 38, "INTEGER16", ""}}
	realKinds    = []fortranKind{
		{6, 37, "REAL4", "COMPLEX8"}, {15, 307, "REAL8", "COMPLEX16"},
		{18, 4931, "LONG_DOUBLE", "C_LONG_DOUBLE_COMPLEX"}, {33, 4931, "REAL16", "COMPLEX32"},
	}
)

// selectedKind returns the first kind that suffices. MPI_UNDEFINED, being negative, asks for nothing.
func selectedKind(kinds []fortranKind, precision, exponent int) fortranKind {
	if precision == abi.undefined && exponent == abi.undefined {
		raise(errArg, "neither a precision nor a range is given")
	}
	i := slices.IndexFunc(kinds, func(k fortranKind) bool { return k.precision >= precision && k.exponent >= exponent })
	if i < 0 {
		widest := kinds[len(kinds)-1]
		if exponent > widest.exponent {
			raise(errArg, "r is %d, but the widest such kind has a range of %d", exponent, widest.exponent)
		}
		raise(errArg, "p is %d, but the widest such kind has a precision of %d", precision, widest.precision)
	}
	return kinds[i]
}

type kindRequest struct {
	combiner  string
	arguments [2]int
}

// kindTypes gives the same arguments the same handle, since the program cannot free it.
var kindTypes = map[kindRequest]Handle{}

func handOutKind(handle Ref, name, combiner string, arguments ...int) {
	key := kindRequest{combiner: combiner}
	copy(key.arguments[:], arguments)
	if _, made := kindTypes[key]; !made {
		t := &dataType{shape: namedShapes[name], recipe: recipe{combiner: combiner, integers: arguments}, committed: true, unnamed: true}
		kindTypes[key] = t.retain()
	}
	handle.setHandle(kindTypes[key])
}

// TypeCreateF90Integer is MPI_Type_create_f90_integer.
func (c *Call) TypeCreateF90Integer(exponent int, handle Ref) {
	handOutKind(handle, selectedKind(integerKinds, abi.undefined, exponent).name, "MPI_COMBINER_F90_INTEGER", exponent)
}

// TypeCreateF90Real is MPI_Type_create_f90_real.
func (c *Call) TypeCreateF90Real(precision, exponent int, handle Ref) {
	handOutKind(handle, selectedKind(realKinds, precision, exponent).name, "MPI_COMBINER_F90_REAL", precision, exponent)
}

// TypeCreateF90Complex is MPI_Type_create_f90_complex.
func (c *Call) TypeCreateF90Complex(precision, exponent int, handle Ref) {
	handOutKind(handle, selectedKind(realKinds, precision, exponent).complexName, "MPI_COMBINER_F90_COMPLEX", precision, exponent)
}
