package main

import "iter"

// A brick is one rank's part of the cube. Its fields are row-major arrays with
// a layer of ghost cells on every side; those outside the cube stay zero.
type brick struct {
	n      int    // cells along each side of the cube
	origin [3]int // of the first ghost cell; the cube's own cells count from 1
	shape  [3]int // ghosts included
}

func newBrick(n int, dims, coords []int) brick {
	b := brick{n: n}
	for d := range 3 {
		b.origin[d] = coords[d] * n / dims[d]
		b.shape[d] = (coords[d]+1)*n/dims[d] - b.origin[d] + 2
	}
	return b
}

func (b brick) newField() []float64 { return make([]float64, b.shape[0]*b.shape[1]*b.shape[2]) }

// owned yields the index of every cell that is not a ghost.
func (b brick) owned() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 1; i < b.shape[0]-1; i++ {
			for j := 1; j < b.shape[1]-1; j++ {
				row := (i*b.shape[1] + j) * b.shape[2]
				for k := 1; k < b.shape[2]-1; k++ {
					if !yield(row + k) {
						return
					}
				}
			}
		}
	}
}

// sample evaluates f on the unit cube at every cell, ghosts included.
func (b brick) sample(f func(x, y, z float64) float64) []float64 {
	position := func(d, i int) float64 { return float64(b.origin[d]+i) / float64(b.n+1) }
	field := b.newField()
	for at := range field {
		i, j, k := at/b.shape[2]/b.shape[1], at/b.shape[2]%b.shape[1], at%b.shape[2]
		field[at] = f(position(0, i), position(1, j), position(2, k))
	}
	return field
}

// laplace sets dst to the seven-point negative Laplacian of src.
func (b brick) laplace(dst, src []float64) {
	row, plane := b.shape[2], b.shape[1]*b.shape[2]
	for i := range b.owned() {
		dst[i] = 6*src[i] - src[i-1] - src[i+1] - src[i-row] - src[i+row] - src[i-plane] - src[i+plane]
	}
}
