package board

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
)

// Blocks on a tree: each rank posts for its parent a bundle of its own block and its children's
// bundles, so that short blocks share lines. Rank 0 then has them all. For an allgather it sends
// them down whole. For a scan it combines them, and each subtree gets the bundle of its results.
//
// Applies: where [Parents] gives a tree, to every scan, and to allgathers of less than a line a rank.
// Cost: p-1 flags read each way, in all, and the lines that the data fills. A scan takes pγ on rank 0.

func (b *Board) bundlesOnTree(buf []byte) bool {
	return b.tree != nil && len(buf) < min(b.size*lineSize, maxPost)
}

func (b *Board) allgatherOnTree(buf []byte, partition blocks.Partition) {
	up, bundle := b.collectBlocks(partition.Of(buf, b.rank), partition)
	if b.rank == 0 {
		b.tree.unbundle(buf, bundle, partition)
	}
	b.spread(buf)
	b.releaseBefore(up)
}

func (b *Board) scanOnTree(dst, src []byte, exclusive bool) {
	partition := blocks.Partition{Unit: len(src)}
	up, bundle := b.collectBlocks(src, partition)
	down := b.next(up.width)
	down.readers = treeNeighbours
	if b.rank == 0 {
		b.scanBundle(bundle, len(src), exclusive)
	} else {
		t := b.tree
		copy(bundle, b.read(down.narrow(t.parentRanks*len(src)), t.parent)[t.inParent*len(src):])
	}
	if len(b.tree.children) > 0 {
		b.post(down.narrow(len(bundle)), bundle)
	}
	if b.rank != 0 || !exclusive {
		copy(dst, bundle[:len(src)])
	}
	b.finish(down)
	b.releaseBefore(up)
}

// scanBundle replaces each operand of n bytes, in the bundle of all ranks, by that rank's result.
func (b *Board) scanBundle(bundle []byte, n int, exclusive bool) {
	totals := b.caller.Alloc(len(bundle))
	b.tree.unbundle(totals, bundle, blocks.Partition{Unit: n})
	skipped := 0
	if exclusive {
		skipped = 1
	}
	for rank := 1; rank < b.size-skipped; rank++ {
		total := blocks.At(totals, rank, n)
		b.caller.Combine(total, blocks.At(totals, rank-1, n), total)
	}
	for i, rank := range b.tree.bundled {
		if rank >= skipped {
			copy(blocks.At(bundle, i, n), blocks.At(totals, rank-skipped, n))
		}
	}
}

// collectBlocks returns its phase and this rank's bundle. The partition is packed.
func (b *Board) collectBlocks(own []byte, partition blocks.Partition) (phase, []byte) {
	p := b.next(partition.Offset(b.size))
	p.readers = treeNeighbours
	bundle := append(b.workArea(p.width)[:0], own...)
	for i, child := range b.tree.children {
		n := 0
		for _, rank := range b.tree.childBundles[i] {
			n += partition.Offset(rank+1) - partition.Offset(rank)
		}
		bundle = append(bundle, b.read(p.narrow(n), child)...)
	}
	if b.rank != 0 {
		b.post(p.narrow(len(bundle)), bundle)
	}
	return p, bundle
}

// unbundle copies each block of this rank's bundle to its place in buf.
func (t *tree) unbundle(buf, bundle []byte, partition blocks.Partition) {
	for _, rank := range t.bundled {
		n := copy(partition.Of(buf, rank), bundle)
		bundle = bundle[n:]
	}
}

// planBundles sets whose blocks this rank's bundle holds, and those of its neighbours.
func (t *tree) planBundles(parents []uint16, rank int) {
	bundles := make([][]int, len(parents))
	for r := len(parents) - 1; r > 0; r-- {
		bundles[r] = slices.Insert(bundles[r], 0, r)
		bundles[parents[r]] = slices.Concat(bundles[r], bundles[parents[r]])
	}
	bundles[0] = slices.Insert(bundles[0], 0, 0)
	t.bundled = bundles[rank]
	for _, child := range t.children {
		t.childBundles = append(t.childBundles, bundles[child])
	}
	t.parentRanks = len(bundles[t.parent])
	t.inParent = slices.Index(bundles[t.parent], rank)
}
