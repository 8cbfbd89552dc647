package place

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/job/textfile"
)

// A Pin is a line of a rankfile.
type Pin struct {
	Host  string // a name, or +nN for the job's Nth host
	Slots string // such as 1-2, 1:0-2 or 0:1;1:*
}

const relativeHost = "+n"

// ReadRankfile reads lines of "rank N=HOST slot=LIST", and returns them by rank.
// It has the limits of a hostfile, and its errors start in the same way.
func ReadRankfile(name string, r io.Reader) ([]Pin, error) {
	form := regexp.MustCompile(`^rank\s+(\d{1,8})\s*=\s*(\S+)\s+slots?\s*=\s*(\S+)$`)
	byRank := map[int]Pin{}
	err := textfile.EachLine(name, r, maxLine, func(line string) error { return addPin(byRank, form, line) })
	if err != nil {
		return nil, err
	}
	pins := make([]Pin, max(len(byRank), 1))
	for rank := range pins {
		pins[rank] = byRank[rank]
		if pins[rank].Host == "" {
			return nil, fmt.Errorf("%s has no line for rank %d", name, rank)
		}
	}
	return pins, nil
}

func addPin(byRank map[int]Pin, form *regexp.Regexp, line string) error {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimSpace(line)
	if line == "" {
		return nil
	}
	words := form.FindStringSubmatch(line)
	if words == nil {
		return errors.New("a line is rank N=HOST slot=LIST, such as rank 0=n1 slot=1:0-3")
	}
	rank, _ := strconv.Atoi(words[1])
	pin := Pin{Host: words[2], Slots: words[3]}
	if _, seen := byRank[rank]; seen {
		return fmt.Errorf("rank %d is given twice", rank)
	}
	if _, isRelative := pin.relative(); !isRelative && invalidName(pin.Host) {
		return fmt.Errorf("%.80q is not a host name, or +nN", pin.Host)
	}
	_, err := parseSlotList(pin.Slots)
	byRank[rank] = pin
	return err
}

func (pin Pin) relative() (index int, ok bool) {
	digits, hasPrefix := strings.CutPrefix(pin.Host, relativeHost)
	n, err := strconv.ParseUint(digits, 10, 31)
	return int(n), hasPrefix && err == nil
}

// PinnedHosts returns the hosts that pins name, or nil if any is relative to the job's.
func PinnedHosts(pins []Pin) []Host {
	var set hostSet
	for _, pin := range pins {
		if _, isRelative := pin.relative(); isRelative || set.add(Host{Name: pin.Host, Slots: 1}) != nil {
			return nil
		}
	}
	return set.hosts
}

// A slotPath is CPU, SOCKET:CPU or SOCKET:CORE:THREAD. Each part is a list of numbers, or nil for "*".
type slotPath [][]int

func parseSlotList(text string) ([]slotPath, error) {
	var paths []slotPath
	for item := range strings.SplitSeq(text, ";") {
		var path slotPath
		for part := range strings.SplitSeq(item, ":") {
			numbers, err := parseNumbers(part)
			if err != nil && part != "*" || len(path) == 3 {
				return nil, fmt.Errorf("slot=%.40s is not CORES or SOCKET:CORES, such as 0-3, 1:0,2 or 0:*;1:0", text)
			}
			path = append(path, numbers)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// cpus returns what the path names in machine. levels has the level of each part.
func (path slotPath) cpus(machine hardware.Machine, levels []hardware.Level) (hardware.CPUs, error) {
	within := []hardware.CPUs{machine.All()}
	for i, level := range levels {
		numbers := machine.Numbers(level)
		var picked hardware.CPUs
		for _, parent := range within {
			cpus, err := pick(hardware.Group(parent, numbers), path[i], level)
			if err != nil {
				return nil, err
			}
			if path[i] == nil {
				cpus = parent
			}
			picked = append(picked, cpus...)
		}
		within = hardware.Group(picked, numbers)
	}
	return slices.Concat(within...), nil
}

func (p Policy) pinnedCPUs(pin Pin, machine hardware.Machine) (hardware.CPUs, error) {
	paths, err := parseSlotList(pin.Slots)
	if err != nil {
		return nil, err
	}
	forms := [][]hardware.Level{{p.cpuLevel()}, {hardware.Socket, p.cpuLevel()}, {hardware.Socket, hardware.Core, hardware.Thread}}
	var all hardware.CPUs
	for _, path := range paths {
		cpus, err := path.cpus(machine, forms[len(path)-1])
		if err != nil {
			return nil, err
		}
		all = append(all, cpus...)
	}
	if all == nil {
		return nil, fmt.Errorf("its daemon finds no such CPUs in %s", hardware.Sysfs)
	}
	return all, nil
}

// assignPinned is Assign for a rankfile.
func assignPinned(pool []Host, used []int, req Request) (Placement, error) {
	pl := Placement{Ranks: make([][]int, len(pool)), CPUs: make([][]hardware.CPUs, len(pool))}
	index := indexByName(pool)
	rank := 0
	for _, program := range req.Programs {
		count := cmp.Or(program.Count, 1)
		if len(req.Programs) == 1 {
			count = cmp.Or(program.Count, len(req.Pins))
		}
		if count > len(req.Pins)-rank {
			return Placement{}, fmt.Errorf("the rankfile has no line for rank %d; add one, or lower -n", len(req.Pins))
		}
		hosts := program.Hosts
		if hosts == nil {
			hosts = pool
		}
		for _, pin := range req.Pins[rank : rank+count] {
			if n, isRelative := pin.relative(); isRelative && n < len(hosts) {
				pin.Host = hosts[n].Name
			}
			i, known := index[pin.Host]
			if !known {
				return Placement{}, fmt.Errorf("the rankfile puts rank %d on %s, which is not among the job's hosts; add it with --host", rank, pin.Host)
			}
			cpus, err := req.pinnedCPUs(pin, pool[i].Machine)
			if err != nil {
				return Placement{}, fmt.Errorf("the rankfile's slot=%s for rank %d does not fit %s: %w", pin.Slots, rank, pin.Host, err)
			}
			if req.BindTo == Unbound {
				cpus = nil
			}
			pl.add(i, rank, cpus)
			rank++
		}
		pl.Counts = append(pl.Counts, count)
	}
	return pl, pl.checkSlots(pool, used, req.Policy)
}

func (pl *Placement) checkSlots(pool []Host, used []int, p Policy) error {
	var busy error
	for i, host := range pool {
		count, limit := len(pl.Ranks[i]), min(cmp.Or(host.MaxSlots, MaxRanks), maxLocalRanks)
		if p.NoOversubscribe {
			limit = min(limit, host.Slots)
		}
		if count > limit {
			return fmt.Errorf("the rankfile puts %d ranks on %s, which may hold %d; move some", count, host.Name, limit)
		}
		if count > 0 && used[i] > 0 && used[i]+count > host.Slots {
			busy = ErrBusy
		}
	}
	return busy
}
