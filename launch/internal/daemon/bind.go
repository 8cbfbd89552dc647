package daemon

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A cpuList is the CPUs that a rank may use; nil leaves it unbound.
type cpuList []int

// during calls fork on a thread that is bound to the list, which the child inherits.
func (l cpuList) during(fork func() error) error {
	if l == nil {
		return fork()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, set unix.CPUSet
	for _, cpu := range l {
		set.Set(cpu)
	}
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		return err
	}
	if err := unix.SchedSetaffinity(0, &set); err != nil {
		return fmt.Errorf("binding to CPUs %v: %w", l, err)
	}
	defer unix.SchedSetaffinity(0, &before) //nolint:errcheck // the thread had this mask a moment ago
	return fork()
}

// A binder shares a host's CPUs among the bound ranks of all its jobs.
type binder struct {
	mu   sync.Mutex
	load map[int]int // bound ranks on each CPU
}

func binds(level string) bool { return level != "" && level != "none" }

// reserve returns the CPUs of each of n ranks, and a function that frees them.
func (b *binder) reserve(level string, n int) ([]cpuList, func(), error) {
	if !binds(level) {
		return make([]cpuList, n), func() {}, nil
	}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, func() {}, err
	}
	all, err := domains(os.DirFS("/sys/devices/system/cpu"), level, &allowed)
	if err != nil {
		return nil, func() {}, err
	}
	lists, release := b.take(all, n)
	return lists, release, nil
}

// take gives each of n ranks the least loaded of domains.
func (b *binder) take(domains []cpuList, n int) ([]cpuList, func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.load == nil {
		b.load = map[int]int{}
	}
	load := func(l cpuList) (most int) {
		for _, cpu := range l {
			most = max(most, b.load[cpu])
		}
		return most
	}
	lists := make([]cpuList, n)
	for i := range lists {
		lists[i] = slices.MinFunc(domains, func(x, y cpuList) int { return load(x) - load(y) })
		for _, cpu := range lists[i] {
			b.load[cpu]++
		}
	}
	return lists, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, cpu := range slices.Concat(lists...) {
			b.load[cpu]--
		}
	}
}

// domains groups the allowed CPUs by the core, NUMA node or socket that they share.
func domains(sys fs.FS, level string, allowed *unix.CPUSet) ([]cpuList, error) {
	var all []cpuList
	index := map[string]int{}
	for cpu := range int(unsafe.Sizeof(*allowed)) * 8 {
		if !allowed.IsSet(cpu) {
			continue
		}
		key, err := domainOf(sys, level, cpu)
		if err != nil {
			return nil, err
		}
		if _, seen := index[key]; !seen {
			index[key], all = len(all), append(all, nil)
		}
		all[index[key]] = append(all[index[key]], cpu)
	}
	return all, nil
}

func domainOf(sys fs.FS, level string, cpu int) (string, error) {
	dir := fmt.Sprint("cpu", cpu)
	switch level {
	case "core":
		siblings, err := fs.ReadFile(sys, dir+"/topology/thread_siblings_list")
		return string(siblings), err
	case "socket":
		id, err := fs.ReadFile(sys, dir+"/topology/physical_package_id")
		return string(id), err
	case "numa":
		links, err := fs.Glob(sys, dir+"/node[0-9]*")
		if len(links) == 0 { // a kernel without NUMA has one node
			return "", err
		}
		return links[0][len(dir):], nil
	}
	return dir, nil
}
