//go:build cgo

package binding

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// An operatorList numbers the predefined operators that package reduce lacks, so that an origin can name one to its target.
type operatorList struct {
	all      []*reduce.Op
	numbered map[*reduce.Op]*reduce.Op // by the result of kernelFor
}

// windowOperators returns the list, which is the same in every ABI.
var windowOperators = sync.OnceValue(func() operatorList {
	var shapes []*shape
	for i := range basicTypes {
		shapes = append(shapes, basicShape(&basicTypes[i].operand))
	}
	for _, pair := range pairTypes {
		shapes = append(shapes, namedShapes[pair.name])
	}
	byName := func(a, b *operator) int { return cmp.Compare(a.name, b.name) }
	list := operatorList{numbered: map[*reduce.Op]*reduce.Op{}}
	for _, op := range slices.SortedFunc(maps.Values(ops.predefined), byName) {
		for _, s := range shapes {
			if s.operand.family&op.families != 0 {
				list.add(op.kernelFor(&dataType{shape: s}), s.size)
			}
		}
	}
	return list
})

func (l *operatorList) add(kernel *reduce.Op, size int) {
	if kernel.IsUser() {
		numbered := kernel.Numbered(reduce.Element(len(l.all)), size)
		l.numbered[kernel] = numbered
		l.all = append(l.all, numbered)
	}
}

// windowKernel is kernelFor as a target can find it.
func (op *operator) windowKernel(t *dataType) *reduce.Op {
	kernel := op.kernelFor(t)
	if kernel.IsUser() {
		return windowOperators().numbered[kernel]
	}
	return kernel
}
