//go:build cgo

package binding

import (
	"encoding/binary"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A goPair is laid out as Go's mpi.Loc. A reduction gives the pairs of MPI_MINLOC and MPI_MAXLOC
// that form, so that Go ranks can take part.
type goPair[T any] struct {
	_ T
	_ int64
}

const (
	goPairSize, goIndexAt = 16, 8
	indexSize             = 4 // of the program's pairs, in which it follows the value at once when they are packed
)

type goPairForm struct {
	value datatype.Kind
	pair  datatype.Type
}

func goPairOf[T any]() goPairForm {
	pair, _ := datatype.TypeOf[goPair[T]]() // which holds no pointer
	return goPairForm{datatype.KindOf[T](), pair}
}

// goPairForms has the pairs that Go has, by their names in kernels.c.
var goPairForms = map[string]goPairForm{
	"float_int": goPairOf[float32](), "double_int": goPairOf[float64](),
	"short_int": goPairOf[int16](), "int_int": goPairOf[int32](), "long_int": goPairOf[int64](),
}

// useGoPairs changes a reduction of pairs to one of Go's, if Go has such pairs.
func (k *collective) useGoPairs(pair *operand) {
	form, exists := goPairForms[pair.cType]
	if !exists {
		return
	}
	k.pair = pair
	k.Kernel, k.Elem = reduce.Builtin(k.Op, reduce.Pairs(form.value, datatype.Int64)), goPairSize
	k.Type, k.Bytes = form.pair, int64(k.travelling(int(k.Bytes)))
}

// travelling returns how many bytes stand for so many of the program's.
func (k *collective) travelling(bytes int) int {
	if k.pair == nil {
		return bytes
	}
	return product(bytes/k.pair.size, goPairSize)
}

// widenPairs fills wide with Go's form of packed pairs.
func (o *operand) widenPairs(wide, packed []byte) {
	valueSize := o.size - indexSize
	for ; len(packed) > 0; wide, packed = wide[goPairSize:], packed[o.size:] {
		index := int32(binary.NativeEndian.Uint32(packed[valueSize:]))
		copy(wide, packed[:valueSize])
		binary.NativeEndian.PutUint64(wide[goIndexAt:], uint64(index))
	}
}

// narrowPairs is the inverse of widenPairs.
func (o *operand) narrowPairs(wide []byte) []byte {
	packed := make([]byte, 0, len(wide)/goPairSize*o.size)
	for ; len(wide) > 0; wide = wide[goPairSize:] {
		index := int64(binary.NativeEndian.Uint64(wide[goIndexAt:]))
		if index != int64(int32(index)) {
			panic(fatalError{fmt.Errorf("the result has the index %d from a Go rank, which does not fit in an int", index)})
		}
		packed = append(packed, wide[:o.size-indexSize]...)
		packed = append(packed, wide[goIndexAt:][:indexSize]...)
	}
	return packed
}
