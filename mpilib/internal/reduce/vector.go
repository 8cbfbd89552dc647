package reduce

import (
	"math/bits"
	"reflect"
)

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
	const word = bits.UintSize/32 + 1
	integers := func(lo, hi byWidth, widths map[reflect.Kind]int) {
		for kind, w := range widths {
			builtins[Sum][kind].vector = v.sum[w]
			builtins[Prod][kind].vector = v.prod[w]
			builtins[Min][kind].vector = lo[w]
			builtins[Max][kind].vector = hi[w]
			builtins[And][kind].vector = v.and
			builtins[Or][kind].vector = v.or
			builtins[Xor][kind].vector = v.xor
		}
	}
	integers(v.minSigned, v.maxSigned, map[reflect.Kind]int{
		reflect.Int8: 0, reflect.Int16: 1, reflect.Int32: 2, reflect.Int64: 3, reflect.Int: word,
	})
	integers(v.minUnsigned, v.maxUnsigned, map[reflect.Kind]int{
		reflect.Uint8: 0, reflect.Uint16: 1, reflect.Uint32: 2, reflect.Uint64: 3,
		reflect.Uint: word, reflect.Uintptr: word,
	})
	for kind, w := range map[reflect.Kind]int{reflect.Float32: 2, reflect.Float64: 3} {
		builtins[Sum][kind].vector = v.sumFloat[w]
		builtins[Prod][kind].vector = v.prodFloat[w]
		builtins[Min][kind].vector = v.minFloat[w]
		builtins[Max][kind].vector = v.maxFloat[w]
	}
	builtins[Sum][reflect.Complex64].vector = v.sumFloat[2]
	builtins[Sum][reflect.Complex128].vector = v.sumFloat[3]
	builtins[And][reflect.Bool].vector = v.and
	builtins[Or][reflect.Bool].vector = v.or
}
