package probe

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/procmaps"
)

// What counts as moving data.
const (
	minSocketBytes = 8 << 10  // on one TCP connection
	minFileBytes   = 64 << 10 // read and written by one thread
	minStoredBytes = 4 << 20  // to and from storage, of which a page fault may read some
	minCallBytes   = 64       // in its mean read or write: polling reads 8 bytes from an eventfd
	// A polling MPI touches about 20 pages, of which a few may be huge. With pages of 4 KiB these are 1 and 16 MiB.
	minSweptPages     = 256
	minSweptHugePages = 8 // in one mapping
)

// The least bytes on a connection, and the least pages, hold for each such span. Otherwise a
// helper thread's trickle would add up over a long period.
const thresholdSpan = 10 * time.Second

// sweepTimeout bounds a walk over one process's page tables.
const sweepTimeout = 10 * time.Second

// A Meter tells processes that move data from ones that only poll. Its signs are bytes carried by TCP
// connections in this network namespace, bytes read and written, and private memory touched.
// It cannot see what a network card moves by RDMA, or what lies in a GPU or in hugetlbfs.
//
// A process can have one Meter at a time, since NewMeter resets the kernel's marks on its pages.
// A Meter is for one goroutine, and holds nothing that needs closing.
type Meter struct {
	pids    []int
	sockets map[uint32]uint64 // bytes carried, by inode; nil if the kernel will not say
	files   map[Thread]fileCounts
	began   time.Time
	cleared []int // the processes whose pages were marked as untouched
	moved   bool
}

// NewMeter starts to watch threads, and the sockets and memory of their processes.
// A sign that cannot be read never counts as movement.
func NewMeter(threads []Thread) *Meter {
	m := &Meter{files: map[Thread]fileCounts{}, began: time.Now()}
	m.sockets, _ = socketCounts()
	for _, t := range threads {
		counts, err := readFileCounts(t)
		if err == nil {
			m.files[t] = counts
		}
		if !slices.Contains(m.pids, t.PID) {
			m.pids = append(m.pids, t.PID)
		}
	}
	for _, pid := range m.pids {
		cleared, err := walkPages(pid, clearReferences)
		if err != nil {
			break
		}
		if cleared {
			m.cleared = append(m.cleared, pid)
		}
	}
	return m
}

// Moved reports whether any of the processes has moved data since NewMeter. Once true, it stays so.
func (m *Meter) Moved() bool {
	m.moved = m.moved || m.usedFiles() || m.usedSockets() || m.sweptMemory()
	return m.moved
}

func (m *Meter) spans() uint64 { return uint64(max(time.Since(m.began)/thresholdSpan, 1)) }

func (m *Meter) usedSockets() bool {
	if m.sockets == nil {
		return false
	}
	now, _ := socketCounts()
	busy := map[string]bool{}
	for inode, bytes := range now {
		if bytes >= m.sockets[inode]+m.spans()*minSocketBytes {
			busy[fmt.Sprintf("socket:[%d]", inode)] = true
		}
	}
	return len(busy) > 0 && slices.ContainsFunc(m.pids, func(pid int) bool { return holdsAny(pid, busy) })
}

func holdsAny(pid int, targets map[string]bool) bool {
	t := Thread{PID: pid, TID: pid}
	fds, _ := numbersIn(t.path("fd"), maxSockets)
	return slices.ContainsFunc(fds, func(fd int) bool { return targets[readLink(t, fmt.Sprintf("fd/%d", fd))] })
}

// fileCounts is a thread's io file in /proc.
type fileCounts struct {
	bytes, calls uint64 // of reads and writes that have returned
	stored       uint64 // to and from storage, which also grows during one long call
}

func readFileCounts(t Thread) (fileCounts, error) {
	return parseFile(t.path("io"), parseFileCounts)
}

func parseFileCounts(r io.Reader) (fileCounts, error) {
	var c fileCounts
	err := eachLine(r, func(line string) bool {
		name, value := counter(line)
		switch name {
		case "rchar", "wchar":
			c.bytes += value
		case "syscr", "syscw":
			c.calls += value
		case "read_bytes", "write_bytes":
			c.stored += value
		}
		return true
	})
	return c, err
}

func (c fileCounts) movedSince(old fileCounts) bool {
	inCalls := c.bytes >= old.bytes+minFileBytes && c.bytes-old.bytes >= (c.calls-old.calls)*minCallBytes
	return inCalls || c.stored >= old.stored+minStoredBytes
}

func (m *Meter) usedFiles() bool {
	for t, old := range m.files {
		now, err := readFileCounts(t)
		if err == nil && now.movedSince(old) {
			return true
		}
	}
	return false
}

// walkPages fails if the process's mappings stay locked. So may the others' be, if the cause is a file server.
func walkPages(pid int, walk func(pid int) bool) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), sweepTimeout)
	defer cancel()
	return within(ctx, func() (bool, error) { return walk(pid), nil })
}

// clearReferences marks a process's anonymous pages as untouched. Those of files are left out: polling
// touches shared memory for each peer, and the marks decide what stays in the page cache.
func clearReferences(pid int) bool {
	const anonymousOnly = "2"
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(anonymousOnly), 0) == nil
}

// swept is how much anonymous memory a process has touched, in bytes.
type swept struct {
	largest uint64 // in any one mapping
	small   uint64 // at least so much, over all mappings, is in small pages
}

func readSwept(pid int) (swept, error) {
	return parseFile(fmt.Sprintf("/proc/%d/smaps", pid), parseSwept)
}

func parseSwept(r io.Reader) (swept, error) {
	var s swept
	var counted bool
	var referenced uint64
	err := eachLine(r, func(line string) bool {
		m, isHeading := procmaps.Parse(line)
		if isHeading {
			counted, referenced = m.Writable && m.Anonymous(), 0
		}
		if isHeading || !counted {
			return true
		}
		name, kibibytes := counter(line)
		switch name {
		case "Referenced":
			referenced = kibibytes
			s.largest = max(s.largest, referenced<<10)
		case "AnonHugePages": // this comes later
			s.small += (referenced - min(kibibytes, referenced)) << 10
			referenced = 0
		}
		return true
	})
	return s, err
}

func (m *Meter) hasSwept(pid int) bool {
	s, err := readSwept(pid)
	s.small /= m.spans()
	s.largest /= m.spans()
	return err == nil && s.exceedsPolling(uint64(os.Getpagesize()))
}

func (s swept) exceedsPolling(page uint64) bool {
	hugePage := page / 8 * page // what one page of the page table covers
	return s.small >= minSweptPages*page || s.largest >= minSweptHugePages*hugePage
}

func (m *Meter) sweptMemory() bool {
	for _, pid := range m.cleared {
		moved, err := walkPages(pid, m.hasSwept)
		if moved || err != nil {
			return moved
		}
	}
	return false
}
