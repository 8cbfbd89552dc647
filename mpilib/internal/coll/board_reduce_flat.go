package coll

// Flat reduction on a board: every rank posts its buffer, and each rank that
// wants a result combines the posts in rank order.
//
// Applies: while that repeated work is at most flatUpTo bytes; and to a
// reduction of two ranks to one, where nothing is repeated.
// Cost: one wait for each piece, and (p-1)·nγ.

const flatUpTo = 16 << 10

func (b *board) suitsFlat(src []byte) bool { return (b.size-1)*len(src) <= flatUpTo }

// suitsElement reports whether a share of a post holds one element.
func (b *board) suitsElement() bool { return b.lane.elem <= min(b.share, streamPiece) }

func (b *board) allreduce(dst, src []byte) {
	switch {
	case b.suitsFlat(src):
		b.reduceFlat(dst, src, b.size, true)
	case b.suitsElement():
		b.reduceSliced(dst, src, everyRank)
	default:
		b.team.allreduce(dst, src)
	}
}

func (b *board) reduce(dst, src []byte, root int) {
	switch {
	case !b.suitsElement():
		b.team.reduce(dst, src, root)
	case b.suitsFlat(src) || b.size == 2:
		b.reduceFlatTo(dst, src, root)
	default:
		b.reduceSliced(dst, src, root)
	}
}

func (b *board) scan(dst, src []byte, exclusive bool) {
	switch {
	case !b.suitsFlat(src):
		b.team.scan(dst, src, exclusive)
	case exclusive:
		b.reduceFlat(dst, src, b.rank, false)
	default:
		b.reduceFlat(dst, src, b.rank+1, false)
	}
}

// reduceFlat sets dst to the total of the first n ranks; everyone says that n is the
// same on all. src must fit one post.
func (b *board) reduceFlat(dst, src []byte, n int, everyone bool) {
	p := b.next(len(src))
	p.common = everyone
	own := b.post(p, src)
	if !same(dst, src) {
		own = src
	}
	b.fold(dst, own, p, 0, n)
	b.finish(p)
}

func (b *board) reduceFlatTo(dst, src []byte, root int) {
	step := streamPiece / b.lane.elem * b.lane.elem
	for at := 0; b.more(at, len(src)); at += step {
		piece := window(src, at, step)
		p := b.next(len(piece))
		if b.rank != root || same(dst, src) && root != 0 {
			piece = b.post(p, piece) // a root does so to save what fold would overwrite
		}
		if b.rank == root {
			b.fold(window(dst, at, step), piece, p, 0, b.size)
		}
		b.finish(p)
	}
}

// fold sets dst to the total of what the first n ranks posted at offset, taking
// own in place of this rank's post.
func (b *board) fold(dst, own []byte, p phase, offset, n int) {
	var total []byte
	for i := range n {
		operand := own
		if i != b.rank {
			operand = b.from(p, i)[offset:]
		}
		if i == 0 {
			total = operand
			continue
		}
		b.lane.combine(dst, total, operand)
		total = dst
	}
	if n == 1 {
		move(dst, total)
	}
}
