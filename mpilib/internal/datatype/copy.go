package datatype

import (
	"sort"
	"unsafe"
)

const (
	// A repetition of at most shortElement bytes in several runs is copied a run at a time, for
	// elementBatch repetitions at once. That is few enough to stay in the cache from run to run.
	shortElement = 256
	elementBatch = 32
)

// Pack fills dst with the message's bytes from position from on.
func (l *Layout) Pack(dst, memory []byte, from int) { l.move(dst, memory, from, true) }

// Unpack stores src as the message's bytes from position from on.
func (l *Layout) Unpack(memory, src []byte, from int) { l.move(src, memory, from, false) }

func (l *Layout) move(packed, memory []byte, from int, pack bool) {
	switch {
	case len(packed) == 0:
	case l.inner != nil:
		l.moveRepetitions(packed, memory, from, pack)
	case l.parts != nil:
		for i := sort.SearchInts(l.ends, from+1); len(packed) > 0; i++ {
			p := l.parts[i]
			n := min(l.ends[i]-from, len(packed))
			p.Layout.move(packed[:n], memory[p.Offset:], from-l.ends[i]+p.Layout.size, pack)
			packed, from = packed[n:], from+n
		}
	case pack:
		copy(packed, memory[from:from+len(packed)])
	default:
		copy(memory[from:from+len(packed)], packed)
	}
}

func (l *Layout) moveRepetitions(packed, memory []byte, from int, pack bool) {
	each, oneRun := l.inner.size, l.inner.OneRun()
	at, skip := from/each*l.stride, from%each
	for len(packed) > 0 {
		if skip == 0 && len(packed) >= each && l.inner.isLongRow() {
			rows := len(packed) / each
			l.moveRows(packed, memory[at:], rows, pack)
			packed, at = packed[rows*each:], at+rows*l.stride
			continue
		}
		if skip > 0 || len(packed) < each || !oneRun && each > shortElement {
			n := min(each-skip, len(packed))
			l.inner.move(packed[:n], memory[at:], skip, pack)
			packed, at, skip = packed[n:], at+l.stride, 0
			continue
		}
		count := len(packed) / each
		if !oneRun {
			count = min(count, elementBatch)
		}
		l.inner.moveCopies(packed, each, memory[at:], l.stride, count, pack)
		packed, at = packed[count*each:], at+count*l.stride
	}
}

// isLongRow reports whether l repeats one run, as a row of a grid's face does, and is too long to be moved in batches.
func (l *Layout) isLongRow() bool {
	return l.size > shortElement && l.inner != nil && l.inner.Contiguous()
}

// moveRows moves whole repetitions of a long row, with so little between two that their cache misses overlap.
func (l *Layout) moveRows(packed, memory []byte, rows int, pack bool) {
	row, size := l.inner, l.inner.inner.size
	runs := row.size / size
	for i := range rows {
		if pack {
			copyRuns(packed[i*row.size:], size, memory[i*l.stride:], row.stride, runs, size)
		} else {
			copyRuns(memory[i*l.stride:], row.stride, packed[i*row.size:], size, runs, size)
		}
	}
}

// moveCopies moves count whole copies of l, which lie a stride apart on either side.
func (l *Layout) moveCopies(packed []byte, packedStride int, memory []byte, stride, count int, pack bool) {
	switch {
	case l.inner != nil:
		for from, at := 0, 0; from < l.size; from, at = from+l.inner.size, at+l.stride {
			l.inner.moveCopies(packed[from:], packedStride, memory[at:], stride, count, pack)
		}
	case l.parts != nil:
		for i, p := range l.parts {
			from := l.ends[i] - p.Layout.size
			p.Layout.moveCopies(packed[from:], packedStride, memory[p.Offset:], stride, count, pack)
		}
	case pack:
		copyRuns(packed, packedStride, memory, stride, count, l.size)
	default:
		copyRuns(memory, stride, packed, packedStride, count, l.size)
	}
}

// copyRuns copies count runs of size bytes. Short runs get loops with no call and no bounds check: each
// run may miss the cache, and the fewer instructions lie between two misses, the more of them overlap.
func copyRuns(dst []byte, dstStride int, src []byte, srcStride, count, size int) {
	_, _ = dst[(count-1)*dstStride+size-1], src[(count-1)*srcStride+size-1]
	to, from := unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0])
	switch {
	case size < 2:
		copyShortRuns[[1]byte](to, dstStride, from, srcStride, count, size)
	case size < 4:
		copyShortRuns[[2]byte](to, dstStride, from, srcStride, count, size)
	case size < 8:
		copyShortRuns[[4]byte](to, dstStride, from, srcStride, count, size)
	case size < 16:
		copyShortRuns[[8]byte](to, dstStride, from, srcStride, count, size)
	case size <= 32:
		copyShortRuns[[16]byte](to, dstStride, from, srcStride, count, size)
	case size <= 64:
		copyShortRuns[bytes32](to, dstStride, from, srcStride, count, size)
	default:
		for i := range count {
			copy(dst[i*dstStride:][:size], src[i*srcStride:])
		}
	}
}

// bytes32 is a struct, since the compiler copies so long an array by a call.
type bytes32 struct{ Low, High [16]byte }

// copyShortRuns copies runs that are from one to two times as long as T: the first T of each, and the last.
// Where one T is the whole run, as in a column of a grid, it takes four at a time.
func copyShortRuns[T any](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, count, size int) {
	var word T
	last := size - int(unsafe.Sizeof(word))
	to, from := 0, 0
	for ; last == 0 && count >= 4; to, from, count = to+4*dstStride, from+4*srcStride, count-4 {
		d, s := unsafe.Add(dst, to), unsafe.Add(src, from)
		*(*T)(d) = *(*T)(s)
		*(*T)(unsafe.Add(d, dstStride)) = *(*T)(unsafe.Add(s, srcStride))
		*(*T)(unsafe.Add(d, 2*dstStride)) = *(*T)(unsafe.Add(s, 2*srcStride))
		*(*T)(unsafe.Add(d, 3*dstStride)) = *(*T)(unsafe.Add(s, 3*srcStride))
	}
	for ; count > 0; to, from, count = to+dstStride, from+srcStride, count-1 {
		*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
		*(*T)(unsafe.Add(dst, to+last)) = *(*T)(unsafe.Add(src, from+last))
	}
}
