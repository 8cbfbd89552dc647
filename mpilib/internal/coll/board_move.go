package coll

// Moving data on a board: writers post, and readers copy straight from the
// posts. Long buffers go in pieces, so that the two copies overlap.
//
// Applies: to every barrier, broadcast, gather, scatter, allgather and
// short all-to-all among ranks that share memory.
// Cost: one wait for each piece whatever p is, which is what counts when ranks
// outnumber processors; two copies of the data; and up to p cache misses.

const (
	// streamPiece is the size of the pieces in which one rank feeds others:
	// short enough that a reader starts soon, long enough to hide the flags.
	streamPiece = 16 << 10
	// minShare is the least that a post must hold for each rank when it is cut
	// into one share per rank. A node with more ranks than that allows uses messages.
	minShare = 64
	// An all-to-all of long blocks among many ranks would take many posts, and is
	// too big for the caches. Messages need no rounds, and may be copied only once.
	pairwiseFrom, pairwiseRanks = 32 << 10, 4
)

func (b *board) barrier() {
	p := b.nextCommon(0)
	b.post(p, nil)
	for i := range b.size {
		b.from(p, i)
	}
	b.finish(p)
}

func (b *board) bcast(buf []byte, root int) {
	for at := 0; b.more(at, len(buf)); at += streamPiece {
		piece := window(buf, at, streamPiece)
		p := b.next(len(piece))
		if b.rank == root {
			b.post(p, piece)
		} else {
			copy(piece, b.from(p, root))
		}
		b.finish(p)
	}
}

func (b *board) gather(dst, src []byte, root int) {
	n := len(src)
	for at := 0; b.more(at, n); at += streamPiece {
		piece := window(src, at, streamPiece)
		p := b.next(len(piece))
		if b.rank == root {
			for i := range b.size {
				if i == root {
					move(dst[i*n+at:], piece)
				} else {
					copy(dst[i*n+at:], b.from(p, i))
				}
			}
		} else {
			b.post(p, piece)
		}
		b.finish(p)
	}
}

func (b *board) scatter(dst, src []byte, root int) {
	n := len(dst)
	for at := 0; b.more(at, n); at += b.share {
		piece := window(dst, at, b.share)
		p := b.next(b.size * len(piece))
		if b.rank == root {
			b.deal(p, src, parts{unit: n}, at)
			move(piece, src[root*n+at:][:len(piece)])
		} else {
			copy(piece, block(b.from(p, root), b.rank, len(piece)))
		}
		b.finish(p)
	}
}

func (b *board) allgather(buf []byte, parts parts) {
	longest := parts.longest(b.size)
	for at := 0; b.more(at, longest); at += maxPost {
		p := b.nextCommon(min(longest-at, maxPost))
		b.post(p, window(parts.of(buf, b.rank), at, p.width))
		for i := range b.size {
			if i != b.rank {
				copy(window(parts.of(buf, i), at, p.width), b.from(p, i))
			}
		}
		b.finish(p)
	}
}

func (b *board) alltoall(dst, src []byte) {
	n := len(src) / b.size
	if n >= pairwiseFrom && b.size > pairwiseRanks {
		b.team.alltoall(dst, src)
		return
	}
	for at := 0; b.more(at, n); at += b.share {
		share := min(n-at, b.share)
		p := b.nextCommon(b.size * share)
		b.deal(p, src, parts{unit: n}, at)
		copy(dst[b.rank*n+at:], src[b.rank*n+at:][:share])
		for i := range b.size {
			if i != b.rank {
				copy(dst[i*n+at:], block(b.from(p, i), b.rank, share))
			}
		}
		b.finish(p)
	}
}

// deal posts, in one equal share for each other rank, what that rank's part of
// src holds from offset at onwards.
func (b *board) deal(p phase, src []byte, parts parts, at int) {
	share := p.width / b.size
	area := b.claim(p)
	for i := range b.size {
		if i != b.rank {
			b.handover.Copy(area[i*share:], window(parts.of(src, i), at, share))
		}
	}
	b.publish(p)
}
