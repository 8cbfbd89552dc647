package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
)

// Positions and speeds are whole numbers, so a run does not depend on the order of particles.
const (
	cellWidth = 1024
	topSpeed  = 3 * cellWidth // in a step
)

// A particle holds no pointers, so it travels as it is.
type particle struct{ id, position, speed int64 }

func (p particle) cell() int { return int(p.position / cellWidth) }

// A ring is the space that the particles move in. The seed decides where they start.
type ring struct {
	cells int
	seed  uint64
}

func (r ring) length() int64 { return int64(r.cells) * cellWidth }

func (r ring) newParticle(id int) particle {
	random := rand.New(rand.NewPCG(r.seed, uint64(id)))
	return particle{id: int64(id), position: random.Int64N(r.length()), speed: random.Int64N(2*topSpeed+1) - topSpeed}
}

// step moves particles, which must be all those of the cells from first to end-1.
// The fuller a cell is, the harder it pushes them away from its middle.
func (r ring) step(particles []particle, first, end int) {
	crowd := make([]int64, end-first)
	for _, p := range particles {
		crowd[p.cell()-first]++
	}
	for i := range particles {
		p := &particles[i]
		push := (crowd[p.cell()-first] - 1) * (p.position%cellWidth - cellWidth/2) / 64
		p.speed = min(max(p.speed+push, -topSpeed), topSpeed)
		p.position = ((p.position+p.speed)%r.length() + r.length()) % r.length()
	}
}

// serialRun returns n particles after some steps, in the order of their ids.
func (r ring) serialRun(n, steps int) []particle {
	particles := make([]particle, n)
	for id := range particles {
		particles[id] = r.newParticle(id)
	}
	for range steps {
		r.step(particles, 0, r.cells)
	}
	return particles
}

// verify checks that got, which it sorts, is the result of the serial run.
func (r ring) verify(got []particle, n, steps int) error {
	if len(got) != n {
		return fmt.Errorf("there are %d particles, not %d", len(got), n)
	}
	slices.SortFunc(got, func(a, b particle) int { return cmp.Compare(a.id, b.id) })
	for i, want := range r.serialRun(n, steps) {
		if got[i] != want {
			return fmt.Errorf("found %+v where the serial run has %+v", got[i], want)
		}
	}
	return nil
}
