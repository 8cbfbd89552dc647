package reduce

import "github.com/gompi-hpc/gompi/mpilib/internal/datatype"

// byWidth holds kernels for elements of 1, 2, 4 and 8 bytes; any may be nil.
type byWidth [4]kernel

// vectorSet is what one instruction set provides.
type vectorSet struct {
	sum, prod                               byWidth
	minSigned, maxSigned                    byWidth
	minUnsigned, maxUnsigned                byWidth
	sumFloat, prodFloat, minFloat, maxFloat byWidth
	and, or, xor                            kernel
}

func registerVector(v vectorSet) {
	set := func(id ID, kind datatype.Kind, k kernel) { Builtin(id, Numbers(kind)).vector = k }
	integers := func(lo, hi byWidth, kinds ...datatype.Kind) {
		for w, kind := range kinds {
			set(Sum, kind, v.sum[w])
			set(Prod, kind, v.prod[w])
			set(Min, kind, lo[w])
			set(Max, kind, hi[w])
			set(And, kind, v.and)
			set(Or, kind, v.or)
			set(Xor, kind, v.xor)
		}
	}
	integers(v.minSigned, v.maxSigned, datatype.Int8, datatype.Int16, datatype.Int32, datatype.Int64)
	integers(v.minUnsigned, v.maxUnsigned, datatype.Uint8, datatype.Uint16, datatype.Uint32, datatype.Uint64)
	floats := func(w int, kind, complexKind datatype.Kind) {
		set(Sum, kind, v.sumFloat[w])
		set(Prod, kind, v.prodFloat[w])
		set(Min, kind, v.minFloat[w])
		set(Max, kind, v.maxFloat[w])
		set(Sum, complexKind, v.sumFloat[w])
	}
	floats(2, datatype.Float32, datatype.Complex64)
	floats(3, datatype.Float64, datatype.Complex128)
	set(And, datatype.Bool, v.and)
	set(Or, datatype.Bool, v.or)
}
