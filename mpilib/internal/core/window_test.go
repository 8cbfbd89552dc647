package core

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

func TestEachAccessToAWindowBringsItsType(t *testing.T) {
	type record struct {
		sum        float64
		most, flag int32
	}
	transfer := func(action rma.Action, offset uintptr, unit int, operand *datatype.Buffer, op *reduce.Op) *rma.Transfer {
		place := datatype.Join(datatype.Part{Offset: int(offset), Layout: datatype.Bytes(unit)})
		return &rma.Transfer{Name: "access", Place: place, Action: action, Op: op, Atomic: true, Unit: unit, Operand: *operand}
	}
	runJob(t, []int{0, 0, 1}, func(c *Comm) {
		local := make([]record, 1)
		w, err := c.NewWindow(t.Context(), "create", datatype.BytesOf(local), WindowType{}, nil)
		check(t, err)
		sum := reduce.Builtin(reduce.Sum, reduce.Numbers(datatype.Float64))
		most := reduce.Builtin(reduce.Max, reduce.Numbers(datatype.Int32))
		w.Start(transfer(rma.Combine, unsafe.Offsetof(local[0].sum), 8, bufferOf([]float64{0.5}), sum))
		w.Start(transfer(rma.Combine, unsafe.Offsetof(local[0].most), 4, bufferOf([]int32{int32(c.Rank())}), most))
		check(t, w.Do(t.Context(), transfer(rma.CompareAndSwap, unsafe.Offsetof(local[0].flag), 4, bufferOf([]int32{0, 7}), nil)))
		check(t, w.Close(t.Context(), "free"))
		if want := (record{1.5, 2, 7}); c.Rank() == 0 && local[0] != want {
			t.Errorf("the window holds %v, want %v", local[0], want)
		}
	})
}

func TestAnIntercommKnowsTheOtherGroup(t *testing.T) {
	runJob(t, []int{0, 0, 0}, func(c *Comm) {
		half, err := c.Split(t.Context(), c.Rank()%2, 0, "")
		check(t, err)
		ic, err := half.NewIntercomm(t.Context(), Leader{}, c, 1-c.Rank()%2, 0, "")
		check(t, err)
		want := [][]int{{1}, {0, 2}}[c.Rank()%2]
		if got := ic.RemoteGroup().RanksIn(c.Group()); !slices.Equal(got, want) {
			t.Errorf("rank %d sees %v, want %v", c.Rank(), got, want)
		}
	})
}

func TestAWindowKeepsEqualSizesOnce(t *testing.T) {
	runJob(t, []int{0, 0, 1}, func(c *Comm) {
		for _, step := range []int{0, 8} {
			w, err := c.NewWindow(t.Context(), "create", make([]byte, 16+step*c.Rank()), WindowType{Unit: 4}, nil)
			check(t, err)
			if w.units.each != nil || (w.sizes.each == nil) != (step == 0) {
				t.Errorf("it keeps the sizes %v and the units %v", w.sizes.each, w.units.each)
			}
			for rank := range c.Size() {
				if w.Size(rank) != 16+step*rank || w.Unit(rank) != 4 {
					t.Errorf("rank %d has %d bytes in units of %d", rank, w.Size(rank), w.Unit(rank))
				}
			}
			check(t, w.Close(t.Context(), "free"))
		}
	})
}
