package main

import "math"

// A band is consecutive rows of the plate, between two ghost rows. The ghost
// rows at the top and bottom of the plate, and its first and last column, stay
// at zero.
type band struct {
	n           int // cells in a row
	cells, next []float64
}

// newBand returns rows first to end-1 of the plate at time zero.
func newBand(n, first, end int) *band {
	size := (end - first + 2) * n
	b := &band{n: n, cells: make([]float64, size), next: make([]float64, size)}
	owned := b.owned()
	for i := first; i < end; i++ {
		for j := 1; j < n-1; j++ {
			owned[(i-first)*n+j] = initialHeat(float64(j)/float64(n), float64(i)/float64(n))
		}
	}
	return b
}

// initialHeat draws a ring, two discs and a bar on the unit square.
func initialHeat(x, y float64) float64 {
	switch {
	case math.Abs(math.Hypot(x-0.4, y-0.42)-0.25) < 0.045:
		return 1
	case math.Hypot(x-0.4, y-0.42) < 0.09, math.Hypot(x-0.8, y-0.72) < 0.1:
		return 0.9
	case math.Abs(y-0.86) < 0.03 && x > 0.1 && x < 0.6:
		return 0.8
	}
	return 0
}

// owned returns the band without its ghost rows.
func (b *band) owned() []float64 { return b.cells[b.n : len(b.cells)-b.n] }

// step replaces each cell by the mean of its four neighbours, and returns the
// largest change.
func (b *band) step() (change float64) {
	n := b.n
	for at := n; at < len(b.cells)-n; at += n {
		above, row, below := b.cells[at-n:][:n], b.cells[at:][:n], b.cells[at+n:][:n]
		next := b.next[at:][:n]
		for j := 1; j < n-1; j++ {
			next[j] = 0.25 * ((above[j] + below[j]) + (row[j-1] + row[j+1]))
			if d := math.Abs(next[j] - row[j]); d > change {
				change = d
			}
		}
	}
	b.cells, b.next = b.next, b.cells
	return change
}
