package datatype_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

func nested(random *rand.Rand, depth int) *datatype.Layout {
	switch kind := random.IntN(3); {
	case depth == 0 || kind == 0:
		return datatype.Bytes(random.IntN(6))
	case kind == 1:
		inner := nested(random, depth-1)
		return datatype.Repeat(random.IntN(5), inner.Extent()+random.IntN(3), inner)
	}
	parts := make([]datatype.Part, random.IntN(4))
	for i := range parts {
		parts[i] = datatype.Part{Offset: random.IntN(50), Layout: nested(random, depth-1)}
	}
	return datatype.Join(parts...)
}

// places returns the offset of each byte of the message.
func places(l *datatype.Layout) (offsets []int) {
	l.Runs(0, l.Size(), func(offset, length int) bool {
		for i := range length {
			offsets = append(offsets, offset+i)
		}
		return true
	})
	return offsets
}

func TestRangeAndScaleMatchTheListOfBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for trial := range 5000 {
		l := nested(random, 4)
		all := places(l)
		from := random.IntN(len(all) + 1)
		n := random.IntN(len(all) - from + 1)
		if got := places(l.Range(from, n)); !slices.Equal(got, all[from:from+n]) {
			t.Fatalf("trial %d: Range(%d, %d) of %v is %v", trial, from, n, all, got)
		}
		var want []int
		for _, offset := range all {
			want = append(want, 3*offset, 3*offset+1, 3*offset+2)
		}
		if got := places(l.Scale(3)); !slices.Equal(got, want) {
			t.Fatalf("trial %d: Scale(3) of %v is %v", trial, all, got)
		}
	}
}
