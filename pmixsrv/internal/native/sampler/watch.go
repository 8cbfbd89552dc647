package sampler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/probe"
)

// Stacks and counters look alike in a deadlock and in a healthy loop. So a thread that is in a
// blocking call gets a breakpoint where that call returns, and any other thread gets them where it
// would start to communicate. A call that lasts because it has much to move is left to a meter.

// maxEntryThreads bounds the threads of one rank that are watched for entering MPI.
const maxEntryThreads = 8

// A watch is the breakpoints of some ranks.
type watch struct {
	ranks   []Rank
	blocked []blockedCall
	threads []*threadWatch
	meter   *probe.Meter   // nil until a request asks for it
	metered []probe.Thread // those that may be in a transfer
	waiting []*look
}

// blockedCall tells one call from another that the same thread makes elsewhere.
type blockedCall struct {
	tid           int
	returnAddress uint64
	stackPointer  uint64
}

func (s *sampler) startWatch(ctx context.Context, ranks []Rank) (Answer, error) {
	if s.watch.hit() {
		return Answer{Moved: true}, nil
	}
	for _, t := range s.watch.threads {
		t.close()
	}
	s.watch = &watch{ranks: ranks}
	looks := s.lookAt(ctx, s.prober, ranks, false)
	err := failureOf(looks)
	if err != nil {
		return Answer{}, err
	}
	s.watch.note(looks)
	for i, l := range looks {
		watches, err := s.chooseAddresses(l, i)
		if err != nil {
			return Answer{}, err
		}
		s.watch.threads = append(s.watch.threads, watches...)
	}
	return s.watch.advance(s.prober)
}

// failureOf says why some rank cannot be watched. One whose stack is merely unknown can.
func failureOf(looks []*look) error {
	for _, l := range looks {
		if l.err != nil {
			return l.err
		}
		main := l.threads[0]
		if main.State == probe.Running && errors.Is(main.err, probe.ErrRefused) {
			return main.err
		}
	}
	return nil
}

func (w *watch) note(looks []*look) {
	w.blocked, w.metered, w.waiting = blockedCalls(looks), nil, nil
	for _, l := range looks {
		if len(l.waiters()) > 0 {
			w.waiting = append(w.waiting, l)
		}
		for _, t := range l.threads {
			if t.waits() || t.inKernel() {
				w.metered = append(w.metered, t.Thread)
			}
		}
	}
}

func blockedCalls(looks []*look) (calls []blockedCall) {
	for _, l := range looks {
		for _, t := range l.threads {
			caller, known := t.caller()
			if t.blocks() && known {
				calls = append(calls, blockedCall{t.TID, caller.PC, caller.SP})
			}
		}
	}
	return calls
}

// chooseAddresses starts each rank at another turn, so that together they miss less.
func (s *sampler) chooseAddresses(l *look, firstTurn int) (watches []*threadWatch, err error) {
	var others []*thread
	for _, t := range l.threads {
		caller, known := t.caller()
		if t.blocks() && known {
			watches = append(watches, &threadWatch{thread: t.Thread, turns: [][]uint64{{caller.PC}}})
		} else if t.mayCallMPI() && len(others) < maxEntryThreads {
			others = append(others, t)
		}
	}
	if len(others) == 0 {
		return watches, nil
	}
	s.mu.Lock()
	addresses, err := entryPoints(l.process)
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	turns := turnsOver(addresses)
	for _, t := range others {
		watches = append(watches, &threadWatch{thread: t.Thread, turns: turns, turn: firstTurn % len(turns)})
	}
	return watches, nil
}

// turnsOver gives the commonest calls every other turn. Neighbouring ranks start one turn
// apart, so of two that exchange such messages one is always watched.
func turnsOver(addresses []uint64) (turns [][]uint64) {
	groups := slices.Collect(slices.Chunk(addresses, probe.MaxBreakpoints))
	if len(groups) == 1 {
		return groups
	}
	for _, group := range groups[1:] {
		turns = append(turns, groups[0], group)
	}
	return turns
}

// advance moves all threads to their next turn at once, since ptrace must wait for each to get a CPU.
func (w *watch) advance(prober *probe.Prober) (Answer, error) {
	var answer Answer
	for _, l := range w.waiting {
		if !isSuspended(l.pid) { // such time does not count
			answer.Waiting = append(answer.Waiting, l.ID)
		}
	}
	errs := make([]error, len(w.threads))
	var setting sync.WaitGroup
	for i, t := range w.threads {
		answer.Turns = max(answer.Turns, len(t.turns))
		setting.Go(func() { errs[i] = t.advance(prober) })
	}
	setting.Wait()
	return answer, cmp.Or(errs...)
}

func (s *sampler) check(ctx context.Context, request Request) (Answer, error) {
	w, moved := s.watch, Answer{Moved: true}
	if !slices.Equal(w.ranks, request.Ranks) || w.hit() {
		return moved, nil
	}
	if request.Action == Recheck {
		// A thread may have entered a call that has no breakpoint, or left one before it got its own.
		looks := s.lookAt(ctx, s.prober, w.ranks, false)
		err := failureOf(looks)
		if err != nil {
			return Answer{}, err
		}
		if !slices.Equal(w.blocked, blockedCalls(looks)) || w.meter != nil && w.meter.Moved() || w.hit() {
			return moved, nil
		}
		w.note(looks)
		w.meter = nil
	}
	if w.meter == nil && request.Meter {
		w.meter = probe.NewMeter(w.metered)
	}
	return w.advance(s.prober)
}

func (w *watch) hit() bool { return slices.ContainsFunc(w.threads, (*threadWatch).hit) }

func (s *sampler) disarm(ctx context.Context, ranks []Rank) {
	for _, r := range ranks {
		threads, _ := probe.Threads(r.find()) // it may have exited
		for _, t := range threads {
			_ = s.prober.Disarm(ctx, t) // nothing more can be done for it
		}
	}
}
