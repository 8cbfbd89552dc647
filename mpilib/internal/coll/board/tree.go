package board

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
)

// On a tree: each rank reads its children's posts and posts for its parent, and rank 0's
// answer comes down the same way. A rank combines what the order of operands lets it, and
// passes the rest on. So the tree's shape changes the work, but never the result.
//
// Applies: where [Parents] gives a tree, to barriers, to reductions of which no rank
// collects more than treeUpTo bytes, and to rank 0's empty gathers and shortest broadcasts.
// Cost: p-1 flags read each way, in all. One of them crosses to each further socket.

const treeUpTo = 16 << 10

// A tree is one rank's part in it.
type tree struct {
	parent     int
	children   []int
	neighbours []int     // the children and the parent
	operands   []operand // in rank order
	widest     int       // the most operands that any rank has

	// For tree_blocks.go.
	bundled      []int   // the ranks of this one's subtree, in the order of its bundle
	childBundles [][]int // the same for each child
	parentRanks  int     // how many the parent's bundle has
	inParent     int     // how many of those come before this rank
}

// An operand is a rank's own input, or one of the totals in a child's post.
type operand struct {
	span
	rank         int
	index, count int // among the totals of that post
	joins        int // how often the last two totals are combined, once this is the last
}

// HasTree reports whether the ranks form a tree.
func (b *Board) HasTree() bool { return b.tree != nil }

// newTree needs each parent to be lower than its children.
func newTree(parents []uint16, rank int) *tree {
	size := len(parents)
	t := &tree{parent: int(parents[rank])}
	operands := make([][]operand, size)
	for r := size - 1; r >= 0; r-- {
		operands[r] = append(operands[r], operand{span: span{r, r + 1}, rank: r})
		totals := planJoins(size, operands[r])
		t.widest = max(t.widest, len(operands[r]))
		if r == 0 {
			break
		}
		parent := int(parents[r])
		for i, total := range totals {
			operands[parent] = append(operands[parent], operand{span: total, rank: r, index: i, count: len(totals)})
		}
		if parent == rank {
			t.children = append(t.children, r)
		}
	}
	slices.Reverse(t.children)
	t.operands = operands[rank]
	t.neighbours = slices.Clone(t.children)
	if rank != 0 {
		t.neighbours = append(t.neighbours, t.parent)
	}
	t.planBundles(parents, rank)
	return t
}

// planJoins sorts one rank's operands and sets their joins. It returns the totals that are left.
func planJoins(size int, operands []operand) []span {
	slices.SortFunc(operands, func(a, b operand) int { return a.first - b.first })
	var totals []span
	for i := range operands {
		last := operands[i].span
		for len(totals) > 0 && joins(size, totals[len(totals)-1], last) {
			last.first = totals[len(totals)-1].first
			totals = totals[:len(totals)-1]
			operands[i].joins++
		}
		totals = append(totals, last)
	}
	return totals
}

func (b *Board) fitsTree(src []byte) bool { return b.tree != nil && b.tree.widest*len(src) <= treeUpTo }

func (b *Board) allreduceOnTree(dst, src []byte) {
	up, total := b.collect(src)
	if b.rank == 0 {
		copy(dst, total)
	}
	b.spread(dst)
	b.releaseBefore(up)
}

func (b *Board) reduceOnTree(dst, src []byte, root int) {
	p, total := b.collect(src)
	if root != 0 {
		p = b.next(len(src))
		switch b.rank {
		case 0:
			b.post(p, total)
		case root:
			total = b.read(p, 0)
		}
	}
	if b.rank == root {
		copy(dst, total)
	}
	b.finish(p)
}

// collect returns its phase and, on rank 0, the total.
func (b *Board) collect(src []byte) (phase, []byte) {
	p := b.next(b.tree.widest * len(src))
	p.readers = treeNeighbours
	var totals []byte
	if len(src) > 0 {
		totals = b.combineOperands(p, src)
	} else {
		for _, child := range b.tree.children {
			b.read(p, child)
		}
	}
	if b.rank != 0 {
		b.post(p.narrow(len(totals)), totals)
	}
	return p, totals
}

// combineOperands returns the totals of this rank's subtree, end to end.
func (b *Board) combineOperands(p phase, src []byte) []byte {
	n := len(src)
	totals := b.workArea(len(b.tree.operands) * n)[:0]
	for i := range b.tree.operands {
		o := &b.tree.operands[i]
		operand := src
		if o.rank != b.rank {
			operand = blocks.At(b.read(p.narrow(o.count*n), o.rank), o.index, n)
		}
		totals = append(totals, operand...)
		for range o.joins {
			last := len(totals) - n
			b.caller.Combine(totals[last-n:last], totals[last-n:last], totals[last:])
			totals = totals[:last]
		}
	}
	return totals
}

// spread copies rank 0's buf to every other rank's.
func (b *Board) spread(buf []byte) {
	p := b.next(len(buf))
	p.readers = treeNeighbours
	if b.rank != 0 {
		copy(buf, b.read(p, b.tree.parent))
	}
	if len(b.tree.children) > 0 {
		b.post(p, buf)
	}
	b.finish(p)
}
