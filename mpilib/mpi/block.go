package mpi

// BlockRange divides the indexes 0 to n-1 among size ranks, in consecutive blocks, and
// returns rank's: from start up to, but not including, end. The first n%size blocks
// are one longer than the rest. If n is less than size, the last are empty.
//
// It does not communicate, so it gives any rank's block, and serves for one dimension of
// a [Cart] too. It panics with [ErrInvalid] if n is negative, or rank is not from 0 to size-1.
func BlockRange(n, size, rank int) (start, end int) {
	if n < 0 || rank < 0 || rank >= size {
		panic(looseError("BlockRange", invalid(
			"n is %d, size is %d and rank is %d, but n must not be negative, and rank must be from 0 to size-1", n, size, rank)))
	}
	short, longer := n/size, n%size
	return rank*short + min(rank, longer), (rank+1)*short + min(rank+1, longer)
}

// BlockOwner returns the rank whose [BlockRange] of n indexes among size ranks holds index.
// It panics with [ErrInvalid] if size is not positive, or index is not from 0 to n-1.
func BlockOwner(n, size, index int) int {
	if size < 1 || index < 0 || index >= n {
		panic(looseError("BlockOwner", invalid(
			"n is %d, size is %d and index is %d, but size must be positive, and index must be from 0 to n-1", n, size, index)))
	}
	short, longer := n/size, n%size
	if index < longer*short+longer {
		return index / (short + 1)
	}
	return (index - longer) / short
}
