package sampler

import "context"

const (
	// A thread polls if all but a few in every pollSamples find it in a polling call, or reading the clock.
	// One that tests a request between pieces of work does not. Python's own loop takes longer than a test.
	pollSamples     = 16
	maxMisses       = 2
	maxPythonMisses = 12
	// A polling loop's own instructions are sometimes hit a few times by chance, so a close vote has more rounds.
	maxRounds = 5
)

// A tally counts the samples of one thread.
type tally struct {
	allowed                int // misses in each round
	samples, polls, misses int
}

func (t *tally) isPolling() bool { return t.polls > 0 && t.misses*pollSamples <= t.allowed*t.samples }

func (t *tally) isComplete() bool {
	switch {
	case t.polls == 0:
		return t.misses > t.allowed || t.samples == pollSamples
	case t.misses > maxRounds*t.allowed:
		return true
	}
	return t.samples%pollSamples == 0 && t.isPolling()
}

// vote returns a sample in a polling call if nearly all are, and else one outside.
func (l looker) vote(ctx context.Context, first *thread) *thread {
	count := tally{allowed: maxMisses}
	if first.runsPython() {
		count.allowed = maxPythonMisses
	}
	polling, outside := (*thread)(nil), first
	for t := first; t.err == nil; t = l.sample(ctx, t.Thread, l.prober.Sample) {
		switch {
		case t.blocks():
			return t
		case t.polls():
			polling = t
			count.polls++
		case !t.keepsLoopGoing():
			outside = t
			count.misses++
		}
		count.samples++
		if count.isComplete() {
			break
		}
	}
	if count.isPolling() {
		return polling
	}
	return outside
}
