//go:build cgo

package binding

import (
	"encoding/binary"
	"math"
	"testing"
)

func TestAGoRanksIndexIsNeverCutToFit(t *testing.T) {
	for index, fits := range map[int64]bool{math.MinInt32: true, math.MaxInt32: true, math.MinInt32 - 1: false, math.MaxInt32 + 1: false} {
		func() {
			defer func() {
				if _, refused := recover().(fatalError); refused == fits {
					t.Errorf("the index %d: refused is %t", index, refused)
				}
			}()
			pair := operand{size: 8 + indexSize}
			pair.narrowPairs(binary.NativeEndian.AppendUint64(make([]byte, goIndexAt), uint64(index)))
		}()
	}
}
