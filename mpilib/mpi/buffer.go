package mpi

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Buffer is a selection of a slice's elements, in order. It refers to the slice
// and copies nothing. Matching sees only the element type and the count, so any
// Buffer meets any other, or a plain slice. A mistake in making one surfaces
// where it is used. The zero value is empty.
type Buffer struct {
	data    datatype.Buffer
	err     error
	repeats bool // some element comes twice, so it cannot be stored to
}

// Slice returns the Buffer that holds all of s.
func Slice[T any](s []T) Buffer { return *setSlice(new(Buffer), s) }

// Strided returns count blocks of s, each of block elements and each starting
// stride elements after the last. Column j of a grid that is w wide and h high
// is Strided(grid[j:], h, 1, w).
func Strided[T any](s []T, count, block, stride int) Buffer {
	data, err := dataOf(s)
	switch {
	case err != nil:
	case count < 0 || block < 0 || stride < 0:
		err = invalid("count %d, block %d and stride %d of Strided must not be negative", count, block, stride)
	case count == 0 || block == 0:
		data.Bytes = nil
	case count > 1 && stride < block:
		err = invalid("stride %d of Strided is less than its block of %d, so the blocks overlap", stride, block)
	case block > len(s) || count > 1 && count-1 > (len(s)-block)/stride:
		err = invalid("count %d, block %d and stride %d of Strided reach past the slice's %d elements", count, block, stride, len(s))
	default:
		width := int(data.Type.Size)
		l := datatype.Repeat(count, stride*width, datatype.Bytes(block*width))
		data.Bytes = data.Bytes[:l.Extent()]
		if !l.Contiguous() {
			data.Layout = l
		}
	}
	return Buffer{data: data, err: err}
}

// setSlice is Slice for the hot paths, where copying a Buffer takes a measurable time.
func setSlice[T any](b *Buffer, s []T) *Buffer {
	b.data.Type, b.err = datatype.TypeOf[T]()
	if b.err == nil {
		b.data.Bytes = datatype.BytesOf(s)
	}
	return b
}

func dataOf[T any](s []T) (datatype.Buffer, error) {
	b := setSlice(new(Buffer), s)
	return b.data, b.err
}

// asDestination returns b for a call that stores to it.
func (b Buffer) asDestination() Buffer {
	if b.repeats {
		b.err = errRepeats
	}
	return b
}
