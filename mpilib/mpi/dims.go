package mpi

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

// BalancedDims returns dims with each zero replaced, so that the grid has size
// ranks and is as near to a cube as it can be. The chosen values do not
// increase from one dimension to the next. BalancedDims(24, 0, 0, 0) is
// [4 3 2], and BalancedDims(24, 0, 2, 0) is [4 2 3].
func BalancedDims(size int, dims ...int) ([]int, error) { return core.BalancedDims(size, dims) }
