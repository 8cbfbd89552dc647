package head

import (
	"fmt"
	"strconv"
	"strings"
)

// softCount reads MPI's key soft, a list of A, A:B and A:B:STEP. Of its numbers from 1 to maxprocs
// it chooses the largest for which slots are free, or else the smallest. With no key it gives maxprocs.
func softCount(soft string, maxprocs, free int) (int, error) {
	if soft == "" {
		return maxprocs, nil
	}
	var sets []triplet
	for text := range strings.SplitSeq(soft, ",") {
		t, ok := parseTriplet(text)
		if !ok {
			return 0, fmt.Errorf("the info key soft has %.40q, which is not A, A:B or A:B:STEP", text)
		}
		sets = append(sets, t)
	}
	chosen := 0
	for n := 1; n <= maxprocs && (n <= free || chosen == 0); n++ {
		for _, t := range sets {
			if t.has(n) {
				chosen = n
			}
		}
	}
	if chosen == 0 {
		return 0, fmt.Errorf("the info key soft, %.40q, allows no number of ranks from 1 to %d", soft, maxprocs)
	}
	return chosen, nil
}

// A triplet is the numbers from first towards last, step apart.
type triplet struct{ first, last, step int }

func parseTriplet(text string) (triplet, bool) {
	var numbers []int
	for field := range strings.SplitSeq(text, ":") {
		n, err := strconv.ParseInt(strings.TrimSpace(field), 10, 32)
		if err != nil {
			return triplet{}, false
		}
		numbers = append(numbers, int(n))
	}
	t := triplet{numbers[0], numbers[0], 1}
	if len(numbers) > 1 {
		t.last = numbers[1]
	}
	if len(numbers) > 2 {
		t.step = numbers[2]
	}
	return t, len(numbers) <= 3 && t.step != 0 && (t.last-t.first)*t.step >= 0
}

func (t triplet) has(n int) bool {
	return n >= min(t.first, t.last) && n <= max(t.first, t.last) && (n-t.first)%t.step == 0
}
