package board

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Sliced reduction on a board: each rank combines one slice of everybody's
// posts, in rank order, and posts that slice of the result.
//
// Applies: to reductions too long for the flat one, and to every reduce-scatter,
// which needs no second post. A board with a tree and two rows reduces by columns instead.
// Cost: 2(p-1) flags read for each piece, 2n of copying, and nγ·(p-1)/p.

// everyRank is the root of a reduction whose result all ranks get.
const everyRank = -1

func (b *Board) reduceSliced(dst, src []byte, root int) {
	wanted := root == everyRank || root == b.rank
	elem := b.call.Elem
	step := b.share / elem * elem * b.size
	var aside []byte
	if !wanted || blocks.Same(dst, src) {
		aside = b.caller.Alloc(min(b.share, len(src)))
	}
	for at := 0; b.more(at, len(src)); at += step {
		piece := blocks.Clip(src, at, step)
		slice := blocks.RoundUp((len(piece)+b.size-1)/b.size, elem)
		inputs, results := b.nextCommon(b.size*slice), b.next(slice)
		if root == everyRank {
			results.readers = allRanks
		}

		area := b.reserve(inputs)
		for i := range b.size {
			if i != b.rank {
				b.writer.Copy(area[i*slice:], blocks.Clip(piece, i*slice, slice))
			}
		}
		b.publish(inputs)

		own, total := blocks.Clip(piece, b.rank*slice, slice), blocks.Clip(dst, at+b.rank*slice, slice)
		if aside != nil {
			total = aside[:len(own)]
		}
		b.combineRows(total, own, inputs, b.rank*slice)
		if b.rank == root {
			b.post(results, nil) // nobody reads it, but posting wakes the ranks that wait for the inputs
		} else {
			b.post(results, total)
		}
		if wanted {
			blocks.Move(blocks.Clip(dst, at+b.rank*slice, slice), total)
			for distance := 1; distance < b.size; distance++ {
				from := b.rank + distance
				if from >= b.size {
					from -= b.size
				}
				copy(blocks.Clip(dst, at+from*slice, slice), b.read(results, from))
			}
		}
		b.finish(results)
	}
}

// ReduceScatter gives each rank its block of the total. The buffers must not overlap, and the partition is packed.
func (b *Board) ReduceScatter(dst, src []byte, partition blocks.Partition) {
	if b.hasColumns() {
		b.reduceColumns(dst, src[:partition.Offset(b.size)], partition.Offset(b.rank))
		return
	}
	step := b.share / b.call.Elem * b.call.Elem
	longest := partition.Longest()
	for at := 0; b.more(at, longest); at += step {
		share := min(longest-at, step)
		p := b.nextCommon(b.size * share)
		b.postShares(p, src, partition, at)
		b.combineRows(blocks.Clip(dst, at, share), blocks.Clip(partition.Of(src, b.rank), at, share), p, b.rank*share)
		b.finish(p)
	}
}
