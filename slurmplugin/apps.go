package slurmplugin

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// findApps gives the program of each of a step's ranks, or nil if that cannot be told.
// Each component is a first rank and a size; multiProg holds srun's --multi-prog file, if any.
func findApps(size int, components [][]int, multiProg []string) []int {
	if len(multiProg) > 0 {
		return parseMultiProg(multiProg[0], size)
	}
	if slices.ContainsFunc(components, func(c []int) bool { return len(c) != 2 }) {
		return nil
	}
	slices.SortFunc(components, func(a, b []int) int { return cmp.Compare(a[0], b[0]) })
	var apps []int
	for number, c := range components {
		if c[0] != len(apps) || c[1] > size-len(apps) {
			return nil
		}
		apps = append(apps, slices.Repeat([]int{number}, c[1])...)
	}
	if len(apps) != size {
		return nil
	}
	return apps
}

// parseMultiProg numbers the entries of a --multi-prog file from 0. As in Slurm, a rank runs
// the first entry that names it. It gives nil for a file that it does not wholly understand.
func parseMultiProg(text string, size int) []int {
	const unassigned = -1
	apps := slices.Repeat([]int{unassigned}, size)
	for number, ranges := range multiProgEntries(text) {
		for item := range strings.SplitSeq(ranges, ",") {
			first, last, ok := parseRange(item)
			if ranges == "*" {
				first, last = 0, size-1
			} else if !ok {
				return nil
			}
			for rank := first; rank <= min(last, size-1); rank++ {
				if apps[rank] == unassigned {
					apps[rank] = number
				}
			}
		}
	}
	if slices.Contains(apps, unassigned) {
		return nil
	}
	return apps
}

// multiProgEntries returns the first word of each line that is no comment and continues no other.
func multiProgEntries(text string) (entries []string) {
	continued := false
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' }) {
		words := strings.Fields(line)
		if !continued && len(words) > 0 && !strings.HasPrefix(words[0], "#") {
			entries = append(entries, words[0])
		}
		continued = strings.HasSuffix(line, `\`)
	}
	return entries
}

// parseRange reads "N" or "FIRST-LAST".
func parseRange(item string) (first, last int, ok bool) {
	low, high, isRange := strings.Cut(item, "-")
	if !isRange {
		high = low
	}
	from, lowErr := strconv.ParseUint(low, 10, 31)
	to, highErr := strconv.ParseUint(high, 10, 31)
	return int(from), int(to), lowErr == nil && highErr == nil
}
