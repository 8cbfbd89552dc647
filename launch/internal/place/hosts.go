// Package place decides where ranks run. It reads the hosts that a user or a
// Slurm allocation names, with their slots, and deals ranks out over them.
// It starts nothing and does not resolve names.
package place

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/hostlist"
)

// Limits on what a user may ask for.
const (
	MaxRanks    = 1 << 24  // ranks in a job, and slots on a host
	maxHostfile = 16 << 20 // bytes in a hostfile
	maxNames    = 1 << 20  // names in a list or hostfile, repeats included
	maxLine     = 4096     // bytes in one of its lines
)

// A Host is a machine and the number of ranks that it is meant to hold.
type Host struct {
	Name     string
	Slots    int
	MaxSlots int  // ranks that it may hold when a job has more ranks than slots; 0 for any number
	Counted  bool // the user gave Slots, by a number or by repeating the name
}

// Names returns the name of each host.
func Names(hosts []Host) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.Name
	}
	return names
}

// hostSet adds up the slots of a name that is given several times.
type hostSet struct {
	hosts []Host
	index map[string]int
	added int
}

func (s *hostSet) add(h Host) error {
	if s.added++; s.added > maxNames {
		return fmt.Errorf("more than %d names", maxNames)
	}
	i, seen := s.index[h.Name]
	if !seen {
		if len(s.hosts) == hostlist.MaxHosts {
			return fmt.Errorf("more than %d hosts", hostlist.MaxHosts)
		}
		if s.index == nil {
			s.index = map[string]int{}
		}
		s.index[h.Name], s.hosts = len(s.hosts), append(s.hosts, h)
		return nil
	}
	known := &s.hosts[i]
	known.Counted = true
	if known.Slots += h.Slots; known.Slots > MaxRanks {
		return fmt.Errorf("%s has more than %d slots", h.Name, MaxRanks)
	}
	if known.MaxSlots == 0 || h.MaxSlots == 0 {
		known.MaxSlots = 0
	} else {
		known.MaxSlots = min(known.MaxSlots+h.MaxSlots, MaxRanks)
	}
	return nil
}

// addEntry reads NAMES[:SLOTS] followed by any slots=N and max_slots=N words.
func (s *hostSet) addEntry(entry string, options []string) error {
	list, slots, err := cutSlots(entry)
	if err != nil {
		return err
	}
	limit := 0
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		count := &slots
		switch strings.ToLower(key) {
		case "slots", "count", "cpu":
		case "max_slots", "max-slots":
			count = &limit
		default:
			return fmt.Errorf("%.40q is not slots=N or max_slots=N", option)
		}
		if *count != 0 {
			return fmt.Errorf("%s is given twice", key)
		}
		if *count, err = parseSlots(value); err != nil {
			return err
		}
	}
	counted := slots != 0
	if !counted {
		slots = max(limit, 1)
	}
	if limit != 0 && limit < slots {
		return fmt.Errorf("max_slots=%d is less than its %d slots", limit, slots)
	}
	names, err := expandNames(list)
	for _, name := range names {
		if err := s.add(Host{name, slots, limit, counted}); err != nil {
			return err
		}
	}
	return err
}

// cutSlots splits NAMES:SLOTS. An IPv6 address takes slots as [ADDRESS]:SLOTS.
func cutSlots(entry string) (list string, slots int, err error) {
	i := strings.LastIndexByte(entry, ':')
	if i < 0 || isIPv6(entry) {
		return entry, 0, nil
	}
	slots, err = parseSlots(entry[i+1:])
	return entry[:i], slots, err
}

func isIPv6(text string) bool {
	addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
	return err == nil && addr.Is6() && addr.Zone() == ""
}

func parseSlots(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > MaxRanks {
		return 0, fmt.Errorf("slot count %.40q is not a number from 1 to %d", text, MaxRanks)
	}
	return n, nil
}

func expandNames(list string) ([]string, error) {
	if isIPv6(list) {
		return []string{strings.Trim(list, "[]")}, nil
	}
	names, err := hostlist.Expand(list)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, errors.New("the host name is missing")
	}
	if i := slices.IndexFunc(names, invalidName); i >= 0 {
		return nil, fmt.Errorf("%.80q is not a host name", names[i])
	}
	return names, nil
}

// invalidName also refuses a leading dash, which ssh would read as an option,
// and a bare number, which is more likely a count that has lost its colon.
func invalidName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"
	return strings.Trim(name, allowed) != "" || name[0] == '-' || strings.Trim(name, "0123456789") == ""
}

// ParseHosts reads the value of --host, such as "a,b:4,n[1-8]:2".
func ParseHosts(list string) ([]Host, error) {
	if len(list) > hostlist.MaxText {
		return nil, fmt.Errorf("host list is longer than %d bytes", hostlist.MaxText)
	}
	var set hostSet
	for _, entry := range hostlist.Split(list) {
		if err := set.addEntry(entry, nil); err != nil {
			return nil, err
		}
	}
	if len(set.hosts) == 0 {
		return nil, errors.New("the host list is empty")
	}
	return set.hosts, nil
}

// ReadHostfile reads one host a line, as "NAME slots=N" or "NAME:N". Errors
// start with name and the number of the line.
func ReadHostfile(name string, r io.Reader) ([]Host, error) {
	var set hostSet
	spaced := regexp.MustCompile(`\s*=\s*|\s*:\s*\d`)
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	number, size := 1, 0
	for ; lines.Scan(); number++ {
		if size += len(lines.Bytes()) + 1; size > maxHostfile {
			return nil, fmt.Errorf("%s is larger than %d MiB", name, maxHostfile>>20)
		}
		line := strings.TrimPrefix(lines.Text(), "\ufeff")
		if strings.ContainsAny(line, "\x00\r") {
			return nil, fmt.Errorf("%s:%d: not plain text; save the file as UTF-8 with LF or CRLF line ends", name, number)
		}
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(spaced.ReplaceAllStringFunc(line, squeeze))
		if len(words) == 0 {
			continue
		}
		if err := set.addEntry(words[0], words[1:]); err != nil {
			return nil, fmt.Errorf("%s:%d: %w; a line is NAME, NAME:N or NAME slots=N", name, number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%s:%d: the line is longer than %d bytes", name, number, maxLine)
	case err != nil:
		return nil, err
	case len(set.hosts) == 0:
		return nil, fmt.Errorf("%s names no host", name)
	}
	return set.hosts, nil
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

// SlurmAllocation returns the hosts of the allocation that getenv describes,
// with one slot for each task that it asked for. It returns nil outside one.
func SlurmAllocation(getenv func(string) string) ([]Host, error) {
	list := getenv("SLURM_JOB_NODELIST")
	if getenv("SLURM_JOB_ID") == "" || list == "" {
		return nil, nil
	}
	names, err := expandNames(list)
	if err != nil {
		return nil, fmt.Errorf("SLURM_JOB_NODELIST: %w", err)
	}
	// Inside a step the task counts may cover only some of the nodes.
	for _, variable := range []string{"SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"} {
		if counts := expandCounts(getenv(variable), len(names)); counts != nil {
			hosts := make([]Host, len(names))
			for i, name := range names {
				hosts[i] = Host{Name: name, Slots: counts[i]}
			}
			return hosts, nil
		}
	}
	return nil, fmt.Errorf("neither SLURM_TASKS_PER_NODE nor SLURM_JOB_CPUS_PER_NODE gives a count for each of %s; name the hosts with --host", list)
}

// expandCounts reads Slurm's "2(x3),1", or returns nil unless it holds want counts.
func expandCounts(text string, want int) []int {
	var counts []int
	for item := range strings.SplitSeq(text, ",") {
		countText, timesText, repeated := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		if !repeated {
			timesText = "1"
		}
		count, countErr := parseSlots(countText)
		times, timesErr := parseSlots(timesText)
		if countErr != nil || timesErr != nil || len(counts)+times > want {
			return nil
		}
		counts = append(counts, slices.Repeat([]int{count}, times)...)
	}
	if len(counts) != want {
		return nil
	}
	return counts
}
