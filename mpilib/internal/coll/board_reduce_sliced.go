package coll

// Sliced reduction on a board: each rank combines one slice of everybody's
// posts, in rank order, and posts that slice of the result.
//
// Applies: to reductions too long for the flat one, and to every reduce-scatter,
// which needs no second post.
// Cost: two waits for each piece, 2n of copying, and nγ·(p-1)/p.

// everyRank is the root of a reduction whose result all ranks get.
const everyRank = -1

func (b *board) reduceSliced(dst, src []byte, root int) {
	wanted := root == everyRank || root == b.rank
	elem := b.lane.elem
	step := b.share / elem * elem * b.size
	var aside []byte
	if !wanted || same(dst, src) {
		aside = b.lane.alloc(min(b.share, len(src)))
	}
	for at := 0; b.more(at, len(src)); at += step {
		piece := window(src, at, step)
		slice := roundUp((len(piece)+b.size-1)/b.size, elem)
		inputs, results := b.nextCommon(b.size*slice), b.next(slice)
		results.common = root == everyRank

		area := b.claim(inputs)
		for i := range b.size {
			if i != b.rank {
				b.handover.Copy(area[i*slice:], window(piece, i*slice, slice))
			}
		}
		b.publish(inputs)

		own, total := window(piece, b.rank*slice, slice), window(dst, at+b.rank*slice, slice)
		if aside != nil {
			total = aside[:len(own)]
		}
		b.fold(total, own, inputs, b.rank*slice, b.size)
		if b.rank == root {
			b.post(results, nil) // which wakes those that sleep on the inputs
		} else {
			b.post(results, total)
		}
		if wanted {
			move(window(dst, at+b.rank*slice, slice), total)
			for distance := 1; distance < b.size; distance++ {
				from := b.ahead(distance)
				copy(window(dst, at+from*slice, slice), b.from(results, from))
			}
		}
		b.finish(results)
	}
}

func (b *board) reduceScatter(dst, src []byte, parts parts) {
	if !b.suitsElement() {
		b.team.reduceScatter(dst, src, parts)
		return
	}
	step := b.share / b.lane.elem * b.lane.elem
	longest := parts.longest(b.size)
	for at := 0; b.more(at, longest); at += step {
		share := min(longest-at, step)
		p := b.nextCommon(b.size * share)
		b.deal(p, src, parts, at)
		b.fold(window(dst, at, share), window(parts.of(src, b.rank), at, share), p, b.rank*share, b.size)
		b.finish(p)
	}
}
