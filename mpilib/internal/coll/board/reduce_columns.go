package board

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Reduction by columns: a piece is cut into a slice for each column of the rows of ranks.
// Each rank combines its column's slice of its row's posts. One rank of each column then
// combines those totals. So a slice is 4 KiB, however many ranks there are.
//
// Applies: on a board with a tree and at least two rows, to reductions too long for the
// tree, and to every reduce-scatter.
// Cost: about 32 flags read by a rank for each piece, 2n of copying, and nγ. The ranks
// that end a column read p/16 flags more, and combine as many slices.

// minSlice keeps a short piece from being cut into slices that are not worth a flag.
const minSlice = 1 << 10

func (b *Board) hasColumns() bool { return b.tree != nil && Rows(b.size) > 1 }

// reduceColumns fills dst with the total from offset onwards.
func (b *Board) reduceColumns(dst, src []byte, offset int) {
	elem := b.call.Elem
	step := maxPost / RowRanks / elem * elem * RowRanks
	for at := 0; b.more(at, len(src)); at += step {
		piece := blocks.Clip(src, at, step)
		slice := blocks.RoundUp(max((len(piece)+RowRanks-1)/RowRanks, minSlice), elem)
		columns := max((len(piece)+slice-1)/slice, 1)
		inputs := b.next(len(piece))
		b.post(inputs, piece)

		// A rank posts its row's total or its column's, never both, so one phase serves.
		totals := b.next(min(slice, len(piece)))
		first, _ := RowOf(b.size, b.rank)
		if column := b.rank - first; column < columns {
			b.combineColumn(inputs, totals, blocks.Clip(piece, column*slice, slice), column*slice)
		}
		for i := range columns {
			column := (b.rank + i) % columns
			start := at + column*slice
			from, to := max(start, offset), min(start+slice, at+len(piece), offset+len(dst))
			if from < to {
				copy(dst[from-offset:to-offset], b.read(totals, b.endOf(column))[from-start:])
			} else if i == 0 {
				b.read(totals, b.endOf(column)) // which shows that every rank has posted its input
			}
		}
		b.finish(totals)
		b.releaseBefore(inputs)
	}
}

// endOf returns the rank that ends a column. They are in different rows, to spread the work over the caches.
func (b *Board) endOf(column int) int { return column%Rows(b.size)*RowRanks + column }

// combineColumn posts this rank's total of the slice at offset, of which own is its input.
func (b *Board) combineColumn(inputs, totals phase, own []byte, offset int) {
	first, end := RowOf(b.size, b.rank)
	column := b.rank - first
	work := b.workArea(2 * len(own))
	ofRow, ofColumn := work[:len(own)], work[len(own):]
	b.combinePosts(ofRow, own, inputs, offset, span{first, end}, 1)
	if b.rank != b.endOf(column) {
		b.post(totals, ofRow)
		return
	}
	b.combinePosts(ofColumn, ofRow, totals, 0, span{column, Rows(b.size) * RowRanks}, RowRanks)
	b.post(totals, ofColumn)
}
