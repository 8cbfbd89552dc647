// Package hostlist reads and writes Slurm's notation for lists of hosts, such
// as "n[01-04,9],login".
//
// Items are separated by commas or white space. An item is text with any
// number of bracket groups; a group is a comma-separated list of numbers and
// LOW-HIGH ranges, padded with zeros to the length of LOW. Order and repeats
// are kept. The package does not resolve names or check that they are valid.
package hostlist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Limits past which Expand refuses a list, before it builds the names.
const (
	MaxText  = 1 << 20 // bytes in a list
	MaxHosts = 1 << 17 // names in its expansion
	MaxName  = 255     // bytes in one name
)

var (
	errTooMany = fmt.Errorf("it names more than %d hosts", MaxHosts)
	errTooLong = fmt.Errorf("a name is longer than %d bytes", MaxName)
)

// Expand returns the names in list, in the order of "scontrol show hostnames".
func Expand(list string) ([]string, error) {
	if len(list) > MaxText {
		return nil, fmt.Errorf("host list is longer than %d bytes", MaxText)
	}
	var names []string
	for _, item := range Split(list) {
		more, err := expandItem(item, MaxHosts-len(names))
		if err != nil {
			return nil, fmt.Errorf("host list %.80q: %w", item, err)
		}
		names = append(names, more...)
	}
	return names, nil
}

// Split cuts list into its items without expanding them.
func Split(list string) []string {
	var items []string
	start, inGroup := 0, false
	for i, r := range list + "," {
		switch {
		case r == '[' || r == ']':
			inGroup = r == '['
		case i == len(list) || !inGroup && strings.ContainsRune(", \t\r\n", r):
			if i > start {
				items = append(items, list[start:i])
			}
			start = i + 1
		}
	}
	return items
}

// A span is one LOW-HIGH range of a bracket group.
type span struct {
	low, high uint64
	width     int
}

// A group is a bracket group with the text that precedes it.
type group struct {
	prefix string
	spans  []span
}

func expandItem(item string, room int) ([]string, error) {
	groups, suffix, err := parseItem(item, room)
	if err != nil {
		return nil, err
	}
	if len(groups) == 0 {
		return []string{suffix}, nil
	}
	// Slurm varies the last group fastest, and of the others the first.
	last := len(groups) - 1
	heads := []string{""}
	for _, g := range groups[:last] {
		var longer []string
		for _, part := range g.parts() {
			for _, head := range heads {
				longer = append(longer, head+part)
			}
		}
		heads = longer
	}
	var names []string
	tails := groups[last].parts()
	for _, head := range heads {
		for _, tail := range tails {
			names = append(names, head+tail+suffix)
		}
	}
	return names, nil
}

func (g group) parts() []string {
	var parts []string
	for _, s := range g.spans {
		for n := s.low; n <= s.high; n++ {
			parts = append(parts, fmt.Sprintf("%s%0*d", g.prefix, s.width, n))
		}
	}
	return parts
}

// parseItem also checks that the item stays within room names and MaxName.
func parseItem(item string, room int) (groups []group, suffix string, err error) {
	count, length := int64(1), 0
	for {
		prefix, rest, opened := strings.Cut(item, "[")
		length += len(prefix)
		switch {
		case strings.Contains(prefix, "]"):
			return nil, "", errors.New("] has no matching [")
		case length > MaxName:
			return nil, "", errTooLong
		case count > int64(room):
			return nil, "", errTooMany
		case !opened:
			return groups, prefix, nil
		}
		body, after, closed := strings.Cut(rest, "]")
		if !closed {
			return nil, "", errors.New("[ has no matching ]")
		}
		g := group{prefix: prefix}
		members, widest := uint64(0), 0
		for text := range strings.SplitSeq(body, ",") {
			s, err := parseSpan(text)
			if err != nil {
				return nil, "", err
			}
			members += s.high - s.low + 1
			if members > MaxHosts {
				return nil, "", errTooMany
			}
			widest = max(widest, s.width, len(strconv.FormatUint(s.high, 10)))
			g.spans = append(g.spans, s)
		}
		groups, item = append(groups, g), after
		count *= int64(members)
		length += widest
	}
}

func parseSpan(text string) (span, error) {
	lowText, highText, isRange := strings.Cut(text, "-")
	if !isRange {
		highText = lowText
	}
	low, lowErr := strconv.ParseUint(lowText, 10, 63)
	high, highErr := strconv.ParseUint(highText, 10, 63)
	if lowErr != nil || highErr != nil {
		return span{}, fmt.Errorf("%.40q is not a number or a range such as 1-4", text)
	}
	if high < low {
		return span{}, fmt.Errorf("range %.40s runs backwards", text)
	}
	return span{low, high, len(lowText)}, nil
}

// Compress writes names as a list that expands to them, in the same order.
func Compress(names []string) string {
	var items []string
	for len(names) > 0 {
		prefix, _ := splitNumber(names[0])
		var spans []span
		taken := 0
		for _, name := range names {
			p, digits := splitNumber(name)
			s, err := parseSpan(digits)
			if p != prefix || err != nil {
				break
			}
			taken++
			if n := len(spans) - 1; n >= 0 && digits == fmt.Sprintf("%0*d", spans[n].width, spans[n].high+1) {
				spans[n].high++
			} else {
				spans = append(spans, s)
			}
		}
		if taken < 2 {
			items, names = append(items, names[0]), names[1:]
			continue
		}
		texts := make([]string, len(spans))
		for i, s := range spans {
			texts[i] = fmt.Sprintf("%0*d", s.width, s.low)
			if s.high > s.low {
				texts[i] += fmt.Sprintf("-%0*d", s.width, s.high)
			}
		}
		items, names = append(items, prefix+"["+strings.Join(texts, ",")+"]"), names[taken:]
	}
	return strings.Join(items, ",")
}

func splitNumber(name string) (prefix, digits string) {
	prefix = strings.TrimRight(name, "0123456789")
	return prefix, name[len(prefix):]
}
