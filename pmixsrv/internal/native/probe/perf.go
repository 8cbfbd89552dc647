package probe

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
	"github.com/gompi-hpc/gompi/internal/job/ptracer"
)

const (
	// samplePeriod is the thread's CPU time between tries. A try that finds it in the kernel gives nothing.
	samplePeriod = 100 * time.Microsecond
	// ringSize is a power of two of pages, whether those have 4, 16 or 64 KiB.
	ringSize = 64 << 10
	// roomTimeout is how long other processes of this user may hold all the memory that perf can lock.
	roomTimeout = time.Second

	executeBreakpoint = 4 // HW_BREAKPOINT_X
)

// opening lets few calls into the kernel at once. The first event waits for an RCU grace period,
// and each caller that waited with it would hold an OS thread.
var opening = make(chan struct{}, 2)

// openEvent opens a disabled event that sees only a thread's user code, which perf_event_paranoid=2 allows.
func openEvent(t Thread, attr unix.PerfEventAttr) (int, error) {
	attr.Size = uint32(unsafe.Sizeof(attr))
	attr.Bits = unix.PerfBitDisabled | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv
	opening <- struct{}{}
	fd, err := unix.PerfEventOpen(&attr, t.TID, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	<-opening
	if err == nil {
		return fd, nil
	}
	if t.stateNow() == Gone {
		return -1, ErrGone
	}
	return -1, explainPerf(err, ptracer.PerfParanoia())
}

// enableOnce enables an event until it first fires.
func enableOnce(fd int) error {
	return os.NewSyscallError("enabling a perf event", unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_REFRESH, 1))
}

func eventCount(fd int) uint64 {
	var count [8]byte
	_, _ = unix.Read(fd, count[:])
	return binary.NativeEndian.Uint64(count[:])
}

// perfBreakpoint counts the first time that a thread reaches an address. Its owner may die at any time.
type perfBreakpoint struct {
	mu sync.Mutex
	fd int // -1 once removed
}

func setPerfBreakpoint(t Thread, address uint64) (*perfBreakpoint, error) {
	fd, err := openEvent(t, unix.PerfEventAttr{
		Type:    unix.PERF_TYPE_BREAKPOINT,
		Sample:  1,
		Bp_type: executeBreakpoint,
		Ext1:    address,
		Ext2:    host.breakpointSize,
	})
	if err != nil {
		return nil, err
	}
	if err := enableOnce(fd); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &perfBreakpoint{fd: fd}, nil
}

func (b *perfBreakpoint) hit() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fd >= 0 && eventCount(b.fd) > 0
}

func (b *perfBreakpoint) remove() {
	b.mu.Lock()
	fd := b.fd
	b.fd = -1
	b.mu.Unlock()
	unix.Close(fd)
}

// A sampler is a perf event that records one sample of a thread.
type sampler struct {
	fd    int
	file  *os.File // the same, in Go's poller, so that a wait holds no OS thread
	ring  []byte   // a page of counters, then the records
	rings *atomic.Int32
}

func (p *Prober) startSampler(ctx context.Context, t Thread) (*sampler, error) {
	fd, err := openEvent(t, unix.PerfEventAttr{
		Type:              unix.PERF_TYPE_SOFTWARE,
		Config:            unix.PERF_COUNT_SW_TASK_CLOCK,
		Sample:            uint64(samplePeriod),
		Sample_type:       unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user:  host.perfMask,
		Sample_stack_user: maxStack,
		Wakeup:            1,
	})
	if err != nil {
		return nil, err
	}
	ring, err := p.mapRing(ctx, fd)
	if err != nil {
		unix.Close(fd)
		if t.stateNow() == Gone {
			return nil, ErrGone
		}
		return nil, err
	}
	p.rings.Add(1)
	_ = unix.SetNonblock(fd, true)
	s := &sampler{fd: fd, file: os.NewFile(uintptr(fd), "perf event"), ring: ring, rings: &p.rings}
	if err := enableOnce(fd); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// mapRing waits for room: all of a user's rings must fit in perf_event_mlock_kb for each CPU, plus RLIMIT_MEMLOCK.
func (p *Prober) mapRing(ctx context.Context, fd int) ([]byte, error) {
	lastHeld := time.Now()
	for {
		ring, err := unix.Mmap(fd, 0, os.Getpagesize()+ringSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if !errors.Is(err, unix.EPERM) {
			return ring, os.NewSyscallError("mapping a perf buffer", err)
		}
		if p.rings.Load() > 0 {
			lastHeld = time.Now()
		}
		if time.Since(lastHeld) > roomTimeout {
			return nil, refused("kernel.perf_event_mlock_kb and ulimit -l leave no room for a perf buffer")
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *sampler) close() {
	_ = unix.Munmap(s.ring)
	s.file.Close()
	s.rings.Add(-1)
}

// cpu is the time that the thread has used since the sampler started.
func (s *sampler) cpu() time.Duration { return time.Duration(eventCount(s.fd)) }

// records never wraps around, since nothing is consumed.
func (s *sampler) records() []byte {
	counters := (*unix.PerfEventMmapPage)(unsafe.Pointer(&s.ring[0]))
	written := min(atomic.LoadUint64(&counters.Data_head), ringSize)
	return s.ring[os.Getpagesize():][:written]
}

func (s *sampler) ready() bool { return sampleRecord(s.records()) != nil }

// wait reports whether the sample came in time.
func (s *sampler) wait(timeout time.Duration) bool {
	deadline := time.Now().Add(timeout)
	conn, err := s.file.SyscallConn()
	if err == nil {
		_ = s.file.SetReadDeadline(deadline)
		err = conn.Read(func(uintptr) bool { return s.ready() })
	}
	if err != nil {
		time.Sleep(time.Until(deadline)) // in case the poller failed at once
	}
	return s.ready()
}

func (s *sampler) sample() (unwind.Sample, error) {
	return host.parseSample(sampleRecord(s.records()))
}

// sampleRecord returns the body of the first sample, or nil. Notices of throttling may precede it.
func sampleRecord(records []byte) []byte {
	const headerSize = 8
	for len(records) >= headerSize {
		size := int(binary.NativeEndian.Uint16(records[6:]))
		if size < headerSize || size > len(records) {
			break
		}
		if binary.NativeEndian.Uint32(records) == unix.PERF_RECORD_SAMPLE {
			return records[headerSize:size]
		}
		records = records[size:]
	}
	return nil
}

// parseSample reads the ABI, the registers, the size of the stack's field, that field, and how much of it is filled.
func (a *architecture) parseSample(body []byte) (unwind.Sample, error) {
	words := make([]uint64, 1+len(a.perfOrder)+1)
	n, err := binary.Decode(body, binary.NativeEndian, words)
	if err != nil || words[0] != unix.PERF_SAMPLE_REGS_ABI_64 {
		return unwind.Sample{}, errNot64Bit
	}
	sample := a.sample(a.perfOrder, words[1:])
	size := words[len(words)-1]
	if size == 0 {
		return sample, nil
	}
	rest := body[n:]
	if len(rest) < 8 || size > uint64(len(rest)-8) {
		return unwind.Sample{}, fmt.Errorf("a perf sample is too short for its stack of %d bytes", size)
	}
	filled := min(binary.NativeEndian.Uint64(rest[size:]), size)
	sample.Stack = bytes.Clone(rest[:filled])
	return sample, nil
}
