package datatype

import (
	"bytes"
	"fmt"
	"testing"
)

// Each length of run has its own loop, and elements of several runs go in batches.
func TestRepetitionsOfEveryShortLengthAreCopiedExactly(t *testing.T) {
	const count = 2*elementBatch + 3
	for size := 1; size <= shortElement/2+2; size++ {
		run := Bytes(size)
		for name, element := range map[string]*Layout{
			"a run":         run,
			"a shifted run": run.Shift(5),
			"two fields":    Join(Part{size + 3, run}, Part{1, run}),
			"a vector":      Repeat(2, size+1, run),
			"a long row":    Repeat(shortElement/size+2, size+3, run),
		} {
			l := Repeat(count, element.Extent()+7, element)
			memory := make([]byte, l.Extent())
			for i := range memory {
				memory[i] = byte(i%251 + 1)
			}
			for _, from := range []int{0, element.Size() + 1} {
				n := l.Size() - 2*from
				wantPacked, wantMemory := []byte{}, make([]byte, len(memory))
				l.Runs(from, n, func(offset, length int) bool {
					wantPacked = append(wantPacked, memory[offset:][:length]...)
					copy(wantMemory[offset:], memory[offset:][:length])
					return true
				})
				packed, unpacked := make([]byte, n), make([]byte, len(memory))
				l.Pack(packed, memory, from)
				l.Unpack(unpacked, wantPacked, from)
				if !bytes.Equal(packed, wantPacked) || !bytes.Equal(unpacked, wantMemory) {
					t.Errorf("%s of %d bytes is copied wrongly from position %d", name, size, from)
				}
			}
		}
	}
}

func TestALayoutBeyondItsMemoryPanics(t *testing.T) {
	l := Repeat(4, 16, Bytes(8))
	defer func() {
		if recover() == nil {
			t.Error("Unpack stored past the end of its slice")
		}
	}()
	l.Unpack(make([]byte, l.Extent())[:l.Extent()-1], make([]byte, l.Size()), 0)
}

// BenchmarkFace packs and unpacks 128 by 128 runs of a cube with ghost cells, each on a line of its own.
func BenchmarkFace(b *testing.B) {
	const n, side = 128, 130
	for _, size := range []int{1, 2, 3, 4, 8, 12, 16, 24, 32, 40, 64, 100, 128, 1024} {
		stride := max(side*8, size+16)
		l := Repeat(n, side*stride, Repeat(n, stride, Bytes(size)))
		memory, packed := make([]byte, l.Extent()), make([]byte, l.Size())
		for i := range memory {
			memory[i] = 1
		}
		b.Run(fmt.Sprint("pack/", size), func(b *testing.B) {
			for b.Loop() {
				l.Pack(packed, memory, 0)
			}
		})
		b.Run(fmt.Sprint("unpack/", size), func(b *testing.B) {
			for b.Loop() {
				l.Unpack(memory, packed, 0)
			}
		})
	}
}
