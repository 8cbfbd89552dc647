package modelcheck

import (
	"math"
	"slices"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// A selection is some elements of an array, described both to the library and
// as the plain list of their indices.
type selection struct {
	extent  int // of the array
	indices []int
	buffer  func([]int64) mpi.Buffer
	region  mpi.Region // only of a box or of blocks
}

func (s selection) gather(array []int64) []int64 {
	values := make([]int64, len(s.indices))
	for i, index := range s.indices {
		values[i] = array[index]
	}
	return values
}

func (s selection) scatter(array, values []int64) []int64 {
	for i, index := range s.indices {
		array[index] = values[i]
	}
	return array
}

// shape returns that of an array with 1 to 4 dimensions and about n elements.
func (t *trial) shape(n int) []int {
	shape := make([]int, 1+t.IntN(4))
	side := int(math.Pow(float64(n), 1/float64(len(shape))))
	for d := range shape {
		shape[d] = 1 + side/2 + t.IntN(side+1)
	}
	return shape
}

func (t *trial) box(shape []int) selection {
	start, size := make([]int, len(shape)), slices.Clone(shape)
	for d, n := range shape {
		if t.IntN(3) > 0 {
			start[d] = t.IntN(n/3 + 1)
			size[d] = n - start[d] - t.IntN(n/3+2)
		}
	}
	s := selection{
		extent: product(shape), region: mpi.Box(shape, start, size),
		buffer: func(array []int64) mpi.Buffer { return mpi.Subarray(array, shape, start, size) },
	}
	s.indices = []int{0}
	for d, n := range shape {
		var longer []int
		for _, outer := range s.indices {
			for x := range size[d] {
				longer = append(longer, outer*n+start[d]+x)
			}
		}
		s.indices = longer
	}
	return s
}

func blocksOf(extent int, starts, lengths []int) selection {
	s := selection{
		extent: extent, region: mpi.Blocks(starts, lengths),
		buffer: func(array []int64) mpi.Buffer { return mpi.Indexed(array, starts, lengths) },
	}
	for i, start := range starts {
		for j := range lengths[i] {
			s.indices = append(s.indices, start+j)
		}
	}
	return s
}

// deal cuts an array into blocks and gives each to a rank, or to none.
func (t *trial) deal(extent int, shuffled bool) []selection {
	starts, lengths := make([][]int, t.size+1), make([][]int, t.size+1)
	longest := 1 + t.IntN(t.scale())
	for at := 0; at < extent; {
		owner, n := t.IntN(t.size+1), min(t.IntN(longest+1), extent-at)
		starts[owner], lengths[owner] = append(starts[owner], at), append(lengths[owner], n)
		at += n
	}
	shares := make([]selection, t.size)
	for rank := range shares {
		if shuffled {
			t.shuffleTogether(starts[rank], lengths[rank])
		}
		shares[rank] = blocksOf(extent, starts[rank], lengths[rank])
	}
	return shares
}

func (t *trial) shuffleTogether(a, b []int) {
	t.Shuffle(len(a), func(i, j int) { a[i], a[j], b[i], b[j] = a[j], a[i], b[j], b[i] })
}

// exactly returns a selection of n elements, of any kind but a box.
func (t *trial) exactly(n int) selection {
	spaced := func(block, stride, offset int, buffer func([]int64) mpi.Buffer) selection {
		s := selection{extent: n / block * stride, buffer: buffer}
		for i := range n {
			s.indices = append(s.indices, offset+i/block*stride+i%block)
		}
		return s
	}
	switch t.IntN(4) {
	case 0:
		return spaced(1, 1, 0, mpi.Slice[int64])
	case 1:
		block := 1 + t.IntN(8)
		for n%block != 0 {
			block--
		}
		stride := block + t.IntN(3)
		return spaced(block, stride, 0, func(array []int64) mpi.Buffer { return mpi.Strided(array, n/block, block, stride) })
	case 2:
		type record struct{ before, field, after int64 }
		return spaced(1, 3, 1, func(array []int64) mpi.Buffer {
			records := unsafe.Slice((*record)(unsafe.Pointer(unsafe.SliceData(array))), n)
			return mpi.Field(records, func(r *record) *int64 { return &r.field })
		})
	}
	var starts, lengths []int
	extent, longest := 0, 1+t.IntN(t.scale())
	for left := n; left > 0; {
		length := min(t.IntN(longest+1), left)
		extent += t.IntN(3)
		starts, lengths = append(starts, extent), append(lengths, length)
		extent, left = extent+length, left-length
	}
	t.shuffleTogether(starts, lengths)
	return blocksOf(extent, starts, lengths)
}

// layouts passes a message round a ring, from one layout into another.
func layouts(t *trial) {
	from := t.box(t.shape(t.scale()))
	to := t.exactly(len(from.indices))
	if t.flip() {
		from, to = to, from
	}
	left, right := (t.rank+t.size-1)%t.size, (t.rank+1)%t.size
	src, dst := series(t.rank, from.extent), series(-2, to.extent)
	want := to.scatter(slices.Clone(dst), from.gather(series(left, from.extent)))

	if t.flip() {
		send := mpi.IsendBuffer(t.c, from.buffer(src), right, 5)
		status := must(mpi.RecvBuffer(t.ctx, t.c, to.buffer(dst), left, 5))
		expect("the count", status.Count, len(from.indices))
		must(send.Wait(t.ctx))
	} else {
		recv := mpi.IrecvBuffer(t.c, to.buffer(dst), left, 5)
		check(mpi.SendBuffer(t.ctx, t.c, from.buffer(src), right, 5))
		must(recv.Wait(t.ctx))
	}
	expectAll("dst", dst, want)
	expectAll("src", src, series(t.rank, from.extent))
}
