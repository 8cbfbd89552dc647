package core

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// BalancedDims returns dims with each zero replaced, so that the grid has size
// ranks and is as near to a cube as it can be.
func BalancedDims(size int, dims []int) ([]int, error) {
	if size < 1 {
		return nil, mpierr.Invalid("size is %d; it must be at least 1", size)
	}
	left, free := size, 0
	for d, n := range dims {
		switch {
		case n < 0:
			return nil, mpierr.Invalid("dims[%d] is %d; it must not be negative", d, n)
		case n == 0:
			free++
		case left%n != 0:
			return nil, mpierr.Invalid("dims %v do not divide %d ranks", dims, size)
		default:
			left /= n
		}
	}
	factors := evenFactors(left, free, left, divisors(left))
	if factors == nil {
		return nil, mpierr.Invalid("dims %v hold %d ranks, not %d, and none is 0", dims, size/left, size)
	}
	dims = slices.Clone(dims)
	for d := range dims {
		if dims[d] == 0 {
			dims[d], factors = factors[0], factors[1:]
		}
	}
	return dims, nil
}

// evenFactors writes n as a product of count factors, none above limit, making
// the largest as small as it can, then the next. It returns nil if it cannot.
func evenFactors(n, count, limit int, candidates []int) []int {
	switch {
	case n == 1:
		return append([]int{}, slices.Repeat([]int{1}, count)...)
	case count == 0:
		return nil
	}
	for _, factor := range candidates[1:] {
		if factor > limit {
			break
		}
		if n%factor != 0 {
			continue
		}
		if rest := evenFactors(n/factor, count-1, factor, candidates); rest != nil {
			return append([]int{factor}, rest...)
		}
	}
	return nil
}

// divisors returns the divisors of n in increasing order.
func divisors(n int) []int {
	var all []int
	for d := 1; d <= n/d; d++ {
		if n%d == 0 {
			all = append(all, d, n/d)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
