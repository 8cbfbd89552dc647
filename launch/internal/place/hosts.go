// Package place decides where ranks run. It reads the hosts that a user or a
// Slurm allocation names, with their slots, and deals ranks out over them. If a
// Policy asks, it then maps each host's ranks to the objects of its Machine,
// numbers them, and chooses their CPUs. It starts nothing, binds nothing, and
// does not resolve names.
package place

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
)

// Limits on what a user may ask for.
const (
	MaxRanks = 1 << 24 // ranks in a job, and slots on a host
	maxNames = 1 << 20 // names in a list or hostfile, repeats included
	maxLine  = 4096    // bytes in a line of a hostfile
)

// A Host is a machine and the number of ranks that it is meant to hold.
type Host struct {
	Name     string
	Slots    int
	MaxSlots int  // ranks that it may hold when a job has more ranks than slots; 0 for any number
	Counted  bool // the user gave Slots, by a number or by repeating the name

	Machine hardware.Machine // nil until its daemon has described it
	Bound   []hardware.CPUs  // of each bound rank of other jobs
}

// Names returns the name of each host.
func Names(hosts []Host) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.Name
	}
	return names
}

var errTooManyNames = fmt.Errorf("more than %d names", maxNames)

// hostSet adds up the slots of a name that is given several times.
type hostSet struct {
	hosts []Host
	index map[string]int
	added int
}

func (s *hostSet) add(h Host) error {
	s.added++
	if s.added > maxNames {
		return errTooManyNames
	}
	i, seen := s.index[h.Name]
	if !seen {
		if len(s.hosts) == hostlist.MaxHosts {
			return fmt.Errorf("more than %d hosts", hostlist.MaxHosts)
		}
		if s.index == nil {
			s.index = map[string]int{}
		}
		s.index[h.Name] = len(s.hosts)
		s.hosts = append(s.hosts, h)
		return nil
	}
	known := &s.hosts[i]
	known.Counted = true
	known.Slots += h.Slots
	if known.Slots > MaxRanks {
		return fmt.Errorf("%s has more than %d slots", h.Name, MaxRanks)
	}
	if known.MaxSlots == 0 || h.MaxSlots == 0 {
		known.MaxSlots = 0
	} else {
		known.MaxSlots = min(known.MaxSlots+h.MaxSlots, MaxRanks)
	}
	return nil
}

// addEntry reads NAMES[:SLOTS].
func (s *hostSet) addEntry(entry string, keys hostKeys) error {
	list, slots, err := cutSlots(entry)
	if err != nil {
		return err
	}
	if slots != 0 && (keys.slots != 0 || keys.noSlots) {
		return errors.New("slots is given twice")
	}
	if keys.noSlots {
		return nil
	}
	slots = max(slots, keys.slots)
	limit := keys.maxSlots
	counted := slots != 0
	if !counted {
		slots = max(limit, 1)
	}
	if limit != 0 && limit < slots {
		return fmt.Errorf("max_slots=%d is less than its %d slots", limit, slots)
	}
	names, err := expandNames(list)
	for _, name := range keys.withUser(names) {
		if err := s.add(Host{Name: name, Slots: slots, MaxSlots: limit, Counted: counted}); err != nil {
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
		if err := set.addEntry(entry, hostKeys{}); err != nil {
			return nil, err
		}
	}
	if len(set.hosts) == 0 {
		return nil, errors.New("the host list is empty")
	}
	return set.hosts, nil
}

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
