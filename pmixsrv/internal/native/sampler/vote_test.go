package sampler

import (
	"math/rand/v2"
	"testing"
)

func TestAVoteTellsPollingFromWork(t *testing.T) {
	const votes = 100_000
	for _, test := range []struct {
		outside     float64 // the share of the thread's time
		least, most int     // of the votes may find it polling
		longest     int     // samples
	}{
		{0, votes, votes, pollSamples},
		{0.02, votes - 10, votes, maxRounds * pollSamples},
		{0.03, votes - 10, votes, maxRounds * pollSamples}, // as a loop of MPI_Wtime and MPI_Test
		{0.5, 0, votes / 300, maxRounds * pollSamples},
		{1, 0, 0, maxMisses + 1},
	} {
		random := rand.New(rand.NewPCG(1, 1))
		polling, longest := 0, 0
		for range votes {
			count := simulateVote(random, test.outside)
			longest = max(longest, count.samples)
			if count.isPolling() {
				polling++
			}
		}
		if polling < test.least || polling > test.most || longest > test.longest {
			t.Errorf("%+v: %d votes found it polling, and one took %d samples", test, polling, longest)
		}
	}
}

func simulateVote(random *rand.Rand, outside float64) tally {
	count := tally{allowed: maxMisses}
	for !count.isComplete() {
		count.samples++
		if random.Float64() < outside {
			count.misses++
		} else {
			count.polls++
		}
	}
	return count
}
