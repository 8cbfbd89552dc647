package sampler

import (
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/probe"
)

// A threadWatch is one thread's breakpoints. It takes turns over the addresses, since a thread
// has only a few debug registers.
type threadWatch struct {
	thread probe.Thread
	turns  [][]uint64
	turn   int
	set    []*probe.Breakpoint
	// ptrace cannot stop a thread that is stuck in the kernel. Then any CPU time that it uses counts as a hit.
	unstoppable bool
}

// advance sets the breakpoints of the next turn.
func (t *threadWatch) advance(prober *probe.Prober) error {
	if t.unstoppable || len(t.turns) == 1 && t.set != nil {
		return nil
	}
	t.close()
	for _, address := range t.turns[t.turn] {
		breakpoint, err := prober.Break(t.thread, address)
		if err != nil && (t.thread.State == probe.Running || errors.Is(err, probe.ErrRefused)) {
			return err
		}
		if err != nil {
			t.unstoppable = true
			return nil
		}
		t.set = append(t.set, breakpoint)
	}
	t.turn = (t.turn + 1) % len(t.turns)
	return nil
}

func (t *threadWatch) hit() bool {
	if !t.unstoppable {
		return slices.ContainsFunc(t.set, (*probe.Breakpoint).Hit)
	}
	threads, _ := probe.Threads(t.thread.PID) // if it has exited, there are none
	return !slices.Contains(threads, t.thread)
}

func (t *threadWatch) close() {
	for _, breakpoint := range t.set {
		breakpoint.Close()
	}
	t.set = nil
}
