package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
)

// The most bytes of stack in a sample.
const (
	maxStack        = 63 << 10 // perf's records are under 64 KiB
	maxStoppedStack = 1 << 20
)

const (
	// While it waits for perf, Sample looks at /proc after pauses that grow from the first to the last.
	firstPause = 2 * time.Millisecond
	lastPause  = 64 * time.Millisecond
	// A thread that has used so much CPU time with no sample of user code is in the kernel.
	inKernelAfter = 2000 * samplePeriod
	// If only one of perf and /proc works, a thread has so long to enter the state which that one needs.
	changeTimeout = 250 * time.Millisecond
)

// Sample copies a thread's registers and stack. Of a thread that is off the CPU only the stack
// pointer and PC are known. It stops the thread only if perf is refused and ptrace is allowed.
// It waits until ctx ends for the thread to get a CPU, and ignores t.State, which may be stale.
func (p *Prober) Sample(ctx context.Context, t Thread) (unwind.Sample, error) {
	release, err := p.admit(ctx)
	if err != nil {
		return unwind.Sample{}, err
	}
	defer release()

	sample, procErr := sampleBlocked(ctx, t)
	if !perfMayHelp(procErr) {
		return sample, procErr
	}
	sampler, err := p.startSampler(ctx, t)
	if errors.Is(err, ErrRefused) {
		return p.sampleWithoutPerf(ctx, t, err)
	}
	if err != nil {
		return unwind.Sample{}, err
	}
	defer sampler.close()
	return awaitSample(ctx, t, sampler)
}

func perfMayHelp(procErr error) bool {
	return errors.Is(procErr, errAwake) || errors.Is(procErr, ErrRefused)
}

// admit waits for a turn to take a sample.
func (p *Prober) admit(ctx context.Context) (release func(), err error) {
	if host == nil {
		return nil, errArch
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	select {
	case p.sampling <- struct{}{}:
		return func() { <-p.sampling }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// awaitSample takes perf's sample, or that of /proc if the thread falls asleep first.
func awaitSample(ctx context.Context, t Thread, s *sampler) (unwind.Sample, error) {
	var used time.Duration
	lastRan := time.Now()
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		if s.wait(pause) {
			return s.sample()
		}
		if ctx.Err() != nil && used >= inKernelAfter/10 {
			return unwind.Sample{}, ErrInKernel
		}
		sample, err := sampleBlocked(ctx, t)
		if !perfMayHelp(err) {
			return sample, err
		}
		before := used
		used = s.cpu()
		if used > before || t.stateNow() == Running {
			lastRan = time.Now()
		}
		switch {
		case s.ready():
			return s.sample()
		case used >= inKernelAfter:
			return unwind.Sample{}, ErrInKernel
		case errors.Is(err, ErrRefused) && time.Since(lastRan) > changeTimeout:
			return unwind.Sample{}, err
		}
	}
}

func (p *Prober) sampleWithoutPerf(ctx context.Context, t Thread, perfErr error) (unwind.Sample, error) {
	if p.allowPtrace {
		sample, err := p.sampleStopped(ctx, t)
		if errors.Is(err, ErrRefused) {
			return unwind.Sample{}, fmt.Errorf("%w; %w", perfErr, err)
		}
		if !errors.Is(err, errWouldDisturb) {
			return sample, err
		}
	}
	deadline := time.Now().Add(changeTimeout)
	for ctx.Err() == nil && time.Now().Before(deadline) {
		sample, err := sampleBlocked(ctx, t)
		if errors.Is(err, ErrRefused) {
			return unwind.Sample{}, fmt.Errorf("%w; %w", perfErr, err)
		}
		if errors.Is(err, errAwake) {
			time.Sleep(changeTimeout / 20)
		} else if ctx.Err() == nil {
			return sample, err
		}
	}
	return unwind.Sample{}, perfErr
}

// sampleBlocked samples through /proc. The error is errAwake if the thread ran meanwhile.
func sampleBlocked(ctx context.Context, t Thread) (unwind.Sample, error) {
	if ctx.Err() != nil {
		return unwind.Sample{}, ctx.Err()
	}
	return within(ctx, func() (unwind.Sample, error) {
		at, err := readBlocked(t)
		if err != nil {
			return unwind.Sample{}, err
		}
		size, err := stackSize(t, at.sp, maxStack)
		if err != nil {
			return unwind.Sample{}, err
		}
		stack, err := copyWhileBlocked(t, at, size)
		if err != nil {
			return unwind.Sample{}, err
		}
		registers := unwind.Registers{host.arch.StackPointer(): at.sp}
		return unwind.Sample{Arch: host.arch, PC: at.pc, Registers: registers, Stack: stack}, nil
	})
}

// copyWhileBlocked relies on this: a thread that is off the CPU after the copy, and has
// not left a CPU since before it, has not run in between.
func copyWhileBlocked(t Thread, at blocked, size uint64) ([]byte, error) {
	before, err := readStatus(t)
	if err != nil {
		return nil, err
	}
	stack, copyErr := readMemory(t, at.sp, size)
	still, err := readBlocked(t)
	if err != nil {
		return nil, err
	}
	after, err := readStatus(t)
	if err != nil {
		return nil, err
	}
	if still.sp != at.sp || still.pc != at.pc || after.switches != before.switches {
		return nil, errAwake
	}
	return stack, copyErr
}

// SampleStopped stops a thread by ptrace for a moment, and copies all its registers and up to 1 MiB of its stack.
// It fails rather than stop a thread that sleeps in a system call which a stop would cut short.
func (p *Prober) SampleStopped(ctx context.Context, t Thread) (unwind.Sample, error) {
	if !p.allowPtrace {
		return unwind.Sample{}, errNoPtrace
	}
	release, err := p.admit(ctx)
	if err != nil {
		return unwind.Sample{}, err
	}
	defer release()
	return p.sampleStopped(ctx, t)
}

func (p *Prober) sampleStopped(ctx context.Context, t Thread) (unwind.Sample, error) {
	var sample unwind.Sample
	err := p.tracers.whileStopped(ctx, t, func(ctx context.Context, _ *tracer) error {
		words, err := getRegisters(t.TID)
		if err != nil {
			return err
		}
		sample = host.sample(host.ptraceOrder, words)
		sp := sample.Registers[host.arch.StackPointer()]
		sample.Stack, err = within(ctx, func() ([]byte, error) {
			size, err := stackSize(t, sp, maxStoppedStack)
			if err != nil {
				return nil, err
			}
			return readMemory(t, sp, size)
		})
		return err
	})
	if err != nil {
		return unwind.Sample{}, err
	}
	return sample, nil
}
