package board

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Flat reduction on a board: every rank posts its buffer, and each rank that
// wants a result combines the posts in rank order.
//
// Applies: while that repeated work is at most flatUpTo bytes; and to a
// reduction of two ranks to one, where nothing is repeated. A tree comes first.
// Cost: p-1 flags read for each piece, and (p-1)·nγ.

const flatUpTo = 16 << 10

// SafeElement is an element size up to which every board can reduce.
const SafeElement = minShare

// CanReduce reports whether a rank's share of a post holds one element of the running call.
// Reduce and ReduceScatter need that.
func (b *Board) CanReduce() bool { return b.call.Elem <= min(b.share, streamPiece) }

// MaxElement returns the largest element for which CanReduce holds among size ranks.
func MaxElement(size int) int { return min(shareOf(size), streamPiece) }

// IsShort reports whether src is short enough for the flat reduction among size ranks. Scan needs that.
func IsShort(size int, src []byte) bool { return (size-1)*len(src) <= flatUpTo }

// Allreduce gives every rank the total. It needs either CanReduce or IsShort.
func (b *Board) Allreduce(dst, src []byte) {
	switch {
	case b.fitsTree(src):
		b.allreduceOnTree(dst, src)
	case b.hasColumns():
		b.reduceColumns(dst, src, 0)
	case IsShort(b.size, src):
		b.reduceFlat(dst, src, b.size, allRanks)
	default:
		b.reduceSliced(dst, src, everyRank)
	}
}

// Reduce gives root the total.
func (b *Board) Reduce(dst, src []byte, root int) {
	switch {
	case b.fitsTree(src):
		b.reduceOnTree(dst, src, root)
	case b.hasColumns() && b.rank == root:
		b.reduceColumns(dst, src, 0)
	case b.hasColumns():
		b.reduceColumns(nil, src, 0)
	case IsShort(b.size, src) || b.size == 2:
		b.reduceFlatTo(dst, src, root)
	default:
		b.reduceSliced(dst, src, root)
	}
}

// Scan gives each rank the total of the lower ranks and, unless exclusive, of itself.
// It combines them from left to right, with no rows.
func (b *Board) Scan(dst, src []byte, exclusive bool) {
	if b.tree != nil {
		b.scanOnTree(dst, src, exclusive)
		return
	}
	n := b.rank + 1
	if exclusive {
		n = b.rank
	}
	b.reduceFlat(dst, src, n, anyRanks)
}

// reduceFlat sets dst to the total of the first n ranks. src must fit one post.
// Only an Allreduce is read by allRanks.
func (b *Board) reduceFlat(dst, src []byte, n int, readBy readers) {
	p := b.next(len(src))
	p.readers = readBy
	own := b.post(p, src)
	if !blocks.Same(dst, src) {
		own = src
	}
	if readBy == allRanks && Rows(n) > 1 {
		b.combineRows(dst, own, p, 0)
	} else {
		b.combinePosts(dst, own, p, 0, span{0, n}, 1)
	}
	b.finish(p)
	if len(src) > len(slot{}.inline) {
		b.expectPost(len(src))
	}
}

func (b *Board) reduceFlatTo(dst, src []byte, root int) {
	step := streamPiece / b.call.Elem * b.call.Elem
	for at := 0; b.more(at, len(src)); at += step {
		piece := blocks.Clip(src, at, step)
		p := b.next(len(piece))
		if b.rank != root || blocks.Same(dst, src) && root != 0 {
			piece = b.post(p, piece) // a root posts only to keep a copy of an operand that it will overwrite
		}
		if b.rank == root {
			b.combineRows(blocks.Clip(dst, at, step), piece, p, 0)
		}
		b.finish(p)
	}
}

// combineRows is combinePosts for all ranks, a row at a time.
func (b *Board) combineRows(dst, own []byte, p phase, offset int) {
	first, end := RowOf(b.size, 0)
	b.combinePosts(dst, own, p, offset, span{first, end}, 1)
	for end < b.size {
		first, end = RowOf(b.size, end)
		ofRow := b.workArea(len(dst))
		b.combinePosts(ofRow, own, p, offset, span{first, end}, 1)
		b.caller.Combine(dst, dst, ofRow)
	}
}

// combinePosts sets dst to the total, from left to right, of what ranks that are stride
// apart posted at offset. It takes own in place of this rank's post.
func (b *Board) combinePosts(dst, own []byte, p phase, offset int, ranks span, stride int) {
	var total []byte
	for i := ranks.first; i < ranks.end; i += stride {
		operand := own
		if i != b.rank {
			operand = b.read(p, i)[offset:]
		}
		if i == ranks.first {
			total = operand
			continue
		}
		b.caller.Combine(dst, total, operand)
		total = dst
	}
	if ranks.end-ranks.first == 1 {
		blocks.Move(dst, total)
	}
}
