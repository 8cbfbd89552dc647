package board

// The order of a reduction's operands depends on the number of ranks alone, so every
// algorithm gives the same bits, wherever the ranks run. The ranks stand in rows. Each
// row is combined from left to right, and then so are the rows' totals.

// RowRanks is the length of a row. The last row also takes the ranks that are left over.
const RowRanks = 16

// Rows returns how many rows size ranks make.
func Rows(size int) int { return max(size/RowRanks, 1) }

// RowOf returns the first rank of a rank's row, and the rank after its last.
func RowOf(size, rank int) (first, end int) {
	first = min(rank/RowRanks, Rows(size)-1) * RowRanks
	if size-first < 2*RowRanks {
		return first, size
	}
	return first, first + RowRanks
}

// A span is consecutive ranks whose total is a step of that order.
type span struct{ first, end int }

// joins reports whether combining the totals of a and b is a step too.
func joins(size int, a, b span) bool {
	if a.end != b.first {
		return false
	}
	first, end := RowOf(size, b.first)
	if b.first == first {
		return a.first == 0 && b.end == end
	}
	return a.first == first
}
