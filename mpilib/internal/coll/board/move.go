package board

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Moving data on a board: writers post, and readers copy straight from the
// posts. Long buffers go in pieces, so that the two copies overlap.
//
// Applies: to every barrier, broadcast, gather, scatter, allgather and
// short all-to-all among ranks that share memory. A tree comes first.
// Cost: two copies of the data. For each piece, a rank reads the flag of every rank
// that it takes data from, one after another: p flags in a barrier, on each rank,
// unless there is a tree.

const (
	// streamPiece is the size of the pieces in which one rank feeds others:
	// short enough that a reader starts soon, long enough to hide the flags.
	streamPiece = 16 << 10
	// minShare is the least that a post must hold for each rank when it is cut
	// into one share per rank.
	minShare = 64
)

// Barrier returns once every rank has called it.
func (b *Board) Barrier() {
	if b.tree != nil {
		b.allreduceOnTree(nil, nil)
		return
	}
	p := b.nextCommon(0)
	b.post(p, nil)
	for i := range b.size {
		b.read(p, i)
	}
	b.finish(p)
}

// Bcast copies root's buf to every other rank's.
func (b *Board) Bcast(buf []byte, root int) {
	if b.tree != nil && root == 0 && len(buf) <= len(slot{}.inline) {
		b.spread(buf)
		return
	}
	for at := 0; b.more(at, len(buf)); at += streamPiece {
		piece := blocks.Clip(buf, at, streamPiece)
		p := b.next(len(piece))
		if b.rank == root {
			b.post(p, piece)
		} else {
			copy(piece, b.read(p, root))
		}
		b.finish(p)
	}
}

// Gather copies each rank's src to its block of root's dst.
func (b *Board) Gather(dst, src []byte, root int) {
	n := len(src)
	if b.tree != nil && root == 0 && n == 0 { // the first half of a barrier among nodes
		b.reduceOnTree(nil, nil, root)
		return
	}
	for at := 0; b.more(at, n); at += streamPiece {
		piece := blocks.Clip(src, at, streamPiece)
		p := b.next(len(piece))
		if b.rank == root {
			for i := range b.size {
				if i == root {
					blocks.Move(dst[i*n+at:], piece)
				} else {
					copy(dst[i*n+at:], b.read(p, i))
				}
			}
		} else {
			b.post(p, piece)
		}
		b.finish(p)
	}
}

// Scatter copies each rank's block of root's src to its dst.
func (b *Board) Scatter(dst, src []byte, root int) {
	n := len(dst)
	for at := 0; b.more(at, n); at += b.share {
		piece := blocks.Clip(dst, at, b.share)
		p := b.next(b.size * len(piece))
		if b.rank == root {
			b.postShares(p, src, blocks.Partition{Unit: n}, at)
			blocks.Move(piece, src[root*n+at:][:len(piece)])
		} else {
			copy(piece, blocks.At(b.read(p, root), b.rank, len(piece)))
		}
		b.finish(p)
	}
}

// Allgather copies each rank's own block of buf to every other rank's buf, which the blocks fill.
func (b *Board) Allgather(buf []byte, partition blocks.Partition) {
	if b.bundlesOnTree(buf) {
		b.allgatherOnTree(buf, partition)
		return
	}
	longest := partition.Longest()
	for at := 0; b.more(at, longest); at += maxPost {
		p := b.nextCommon(min(longest-at, maxPost))
		b.post(p, blocks.Clip(partition.Of(buf, b.rank), at, p.width))
		for i := range b.size {
			if i != b.rank {
				copy(blocks.Clip(partition.Of(buf, i), at, p.width), b.read(p, i))
			}
		}
		b.finish(p)
	}
}

// Alltoall copies block j of rank i's src to block i of rank j's dst. They must not overlap.
func (b *Board) Alltoall(dst, src []byte) {
	n := len(src) / b.size
	for at := 0; b.more(at, n); at += b.share {
		share := min(n-at, b.share)
		p := b.nextCommon(b.size * share)
		b.postShares(p, src, blocks.Partition{Unit: n}, at)
		copy(dst[b.rank*n+at:], src[b.rank*n+at:][:share])
		for i := range b.size {
			if i != b.rank {
				copy(dst[i*n+at:], blocks.At(b.read(p, i), b.rank, share))
			}
		}
		b.finish(p)
	}
}

// Share returns how many bytes SwapShares has for each rank.
func (b *Board) Share() int { return b.share }

// SwapShares has put write a share for each other rank, and gives take the share that each has
// for this one. Only the lines that they touch pass between the ranks.
func (b *Board) SwapShares(put, take func(rank int, share []byte)) {
	p := b.nextCommon(b.size * b.share)
	area := b.reserve(p)
	for i := range b.size {
		if i != b.rank {
			put(i, blocks.At(area, i, b.share))
		}
	}
	b.publish(p)
	for i := range b.size {
		if post := b.read(p, i); i != b.rank && b.call.Err == nil {
			take(i, blocks.At(post, b.rank, b.share))
		}
	}
	b.finish(p)
	b.releaseBefore(p)
}

// postShares posts, in one equal share for each other rank, what that rank's block of
// src holds from offset at onwards.
func (b *Board) postShares(p phase, src []byte, partition blocks.Partition, at int) {
	share := p.width / b.size
	area := b.reserve(p)
	for i := range b.size {
		if i != b.rank {
			b.writer.Copy(area[i*share:], blocks.Clip(partition.Of(src, i), at, share))
		}
	}
	b.publish(p)
}
