package main

import (
	"fmt"
	"math/rand/v2"
)

// A tile is one rank's rectangle of an n by n torus, inside a ring of ghosts.
type tile struct {
	n, generation int
	start, size   [2]int
	cells         []byte
}

func newTile(n int, dims, coords []int) (*tile, error) {
	if n < dims[0] {
		return nil, fmt.Errorf("a side of %d cells cannot be cut for a %v grid of ranks", n, dims)
	}
	t := &tile{n: n}
	for d := range 2 {
		t.start[d] = coords[d] * n / dims[d]
		t.size[d] = (coords[d]+1)*n/dims[d] - t.start[d]
	}
	t.cells = make([]byte, (t.size[0]+2)*(t.size[1]+2))
	return t, nil
}

func (t *tile) shape() []int { return []int{t.size[0] + 2, t.size[1] + 2} }

// index counts from the tile's first own cell, so ghosts are at -1 and at size.
func (t *tile) index(i, j int) int { return (i+1)*(t.size[1]+2) + j + 1 }

func (t *tile) each(f func(i, j int)) {
	for i := range t.size[0] {
		for j := range t.size[1] {
			f(i, j)
		}
	}
}

// seed gives each cell a state that depends only on its place on the torus.
func (t *tile) seed() {
	t.each(func(i, j int) {
		t.cells[t.index(i, j)] = byte(rand.NewPCG(uint64(t.start[0]+i), uint64(t.start[1]+j)).Uint64() & 1)
	})
}

func (t *tile) step() {
	next := make([]byte, len(t.cells))
	t.each(func(i, j int) {
		var block byte // the cell and its eight neighbours
		for row := i - 1; row <= i+1; row++ {
			at := t.index(row, j)
			block += t.cells[at-1] + t.cells[at] + t.cells[at+1]
		}
		if block == 3 || block == 4 && t.cells[t.index(i, j)] == 1 {
			next[t.index(i, j)] = 1
		}
	})
	t.cells = next
	t.generation++
}

// differencesFromSerialRun replays the whole torus from generation zero.
func (t *tile) differencesFromSerialRun() (count int) {
	n := t.n
	whole := &tile{n: n, size: [2]int{n, n}, cells: make([]byte, (n+2)*(n+2))}
	for whole.seed(); whole.generation < t.generation; whole.step() {
		for k := -1; k <= n; k++ {
			for _, ghost := range [][2]int{{-1, k}, {n, k}, {k, -1}, {k, n}} {
				whole.cells[whole.index(ghost[0], ghost[1])] = whole.cells[whole.index((ghost[0]+n)%n, (ghost[1]+n)%n)]
			}
		}
	}
	t.each(func(i, j int) {
		if t.cells[t.index(i, j)] != whole.cells[whole.index(t.start[0]+i, t.start[1]+j)] {
			count++
		}
	})
	return count
}
