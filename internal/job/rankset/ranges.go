// Package rankset describes sets of ranks, and their places on nodes, in forms
// that stay short as a job grows. It knows nodes by index, never by name.
package rankset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxRanks is the most ranks that a parsed set or map may hold.
const MaxRanks = 1 << 24

// Format gives ranks, in any order and with any repeats, as "0-2,5".
func Format(ranks []int) string {
	return strings.Join(ranges(ranks), ",")
}

// Phrase gives "rank 3" or "ranks 0-2,5" for a message. A very ragged set is cut short, with its size.
func Phrase(ranks []int) string {
	const maxRanges = 16
	parts := ranges(ranks)
	switch {
	case len(parts) == 0:
		return "no rank"
	case len(parts) == 1 && !strings.Contains(parts[0], "-"):
		return "rank " + parts[0]
	case len(parts) > maxRanges:
		return fmt.Sprintf("ranks %s,... (%d in all)", strings.Join(parts[:maxRanges], ","), len(sortedSet(ranks)))
	}
	return "ranks " + strings.Join(parts, ",")
}

func sortedSet(ranks []int) []int {
	return slices.Compact(slices.Sorted(slices.Values(ranks)))
}

func ranges(ranks []int) []string {
	var parts []string
	for rest := sortedSet(ranks); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n] == rest[0]+n {
			n++
		}
		part := strconv.Itoa(rest[0])
		if n > 1 {
			part += "-" + strconv.Itoa(rest[n-1])
		}
		parts, rest = append(parts, part), rest[n:]
	}
	return parts
}

// Parse reads "0-2,5" and returns the ranks in the order given. The empty text is the empty set.
func Parse(text string) ([]int, error) {
	if text == "" {
		return nil, nil
	}
	var ranks []int
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstOK := parseNumber(from)
		last, lastOK := parseNumber(to)
		if !firstOK || !lastOK || first > last {
			return nil, fmt.Errorf("%.40q is not a rank or a rising range of ranks", part)
		}
		if len(ranks)+last-first >= MaxRanks {
			return nil, fmt.Errorf("a list may hold at most %d ranks", MaxRanks)
		}
		for rank := first; rank <= last; rank++ {
			ranks = append(ranks, rank)
		}
	}
	return ranks, nil
}

func parseNumber(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 32)
	return int(n), err == nil && n <= MaxRanks
}
