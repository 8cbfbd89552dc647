package sampler

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/diag/unwind"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/probe"
)

// Limits on what one rank adds to a report.
const (
	maxStacks = 32
	maxFrames = 64
	maxName   = 200 // characters
)

// StoppedText is what a report says of a stopped rank.
const StoppedText = "stopped by a signal or a debugger"

// describe leaves out a rank that it cannot see, or has not come to when ctx ends. Reading a file
// may take any time, so the work is left to go on by itself.
func (s *sampler) describe(ctx context.Context, ranks []Rank, q stall.Query) map[int]stall.Status {
	results := make(chan description, len(ranks))
	go func() {
		defer close(results)
		s.describeEach(ctx, ranks, q, results)
	}()
	found := map[int]stall.Status{}
	for {
		select {
		case result, more := <-results:
			if !more {
				return found
			}
			found[result.id] = result.status
		case <-ctx.Done():
			return found
		}
	}
}

type description struct {
	id     int
	status stall.Status
}

func (s *sampler) describeEach(ctx context.Context, ranks []Rank, q stall.Query, results chan<- description) {
	prober := s.prober
	if q.Inspect {
		prober = s.inspector
	}
	deadline, _ := ctx.Deadline()
	sampling, cancel := context.WithTimeout(ctx, time.Until(deadline)*3/4) // the rest is for the lines
	defer cancel()
	looks := s.lookAt(sampling, prober, ranks, q.Inspect)
	looks = slices.DeleteFunc(looks, func(l *look) bool { return l.err != nil })
	python := pythonFrames(sampling, looks)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, l := range looks {
		if ctx.Err() == nil {
			results <- description{l.ID, describer{l, python[i]}.status(q.Stacks)}
		}
	}
}

type describer struct {
	*look
	python map[int][]stall.Frame // by thread, innermost first
}

func (d describer) status(withStacks bool) stall.Status {
	if d.stopped {
		return stall.Status{Known: StoppedText}
	}
	state := d.state()
	if state != nil && withStacks {
		state.Stacks = d.stacks()
	}
	return stall.Status{State: state}
}

// state is nil if not even a guess can be made.
func (d describer) state() *stall.State {
	state := &stall.State{}
	for _, t := range d.waiters() {
		wait := UnknownWait
		wait.Call, wait.Polling, wait.Source = t.call, t.polls(), d.callSite(t)
		if !slices.Contains(state.Waits, wait) {
			state.Waits = append(state.Waits, wait)
		}
	}
	if len(state.Waits) > 0 {
		return state
	}
	t := cmp.Or(d.worker(), d.threads[0])
	switch {
	case t.inKernel():
		state.Outside = "busy in a system call"
	case t.State == probe.Running && t.err != nil:
		return nil
	case t.State == probe.Running:
		// No line, or ranks in one loop would each be a group.
		state.Outside = "computing in " + d.function(t)
	default:
		state.Outside, state.Source = blockedText(t.Thread), d.line(t, 0)
	}
	return state
}

func blockedText(t probe.Thread) string {
	call, _ := probe.Syscall(t) // then it is blocked in who knows what
	switch {
	case call.Name == "":
		return "blocked"
	case strings.HasSuffix(call.Name, "nanosleep"):
		return "sleeping"
	case call.File == "":
		return "blocked in " + call.Name
	}
	return "blocked in " + call.Name + " on " + cut(call.File)
}

// callSite says where a thread has made its MPI call: a line, or else a function, or else an offset.
func (d describer) callSite(t *thread) string {
	line := d.line(t, t.callFrame+1)
	caller, known := t.caller()
	switch {
	case line != "" || !known:
		return line
	case isPython(caller.Object) && t.call == "MPI_Finalize": // mpi4py calls it as Python exits
		return "the end of the Python program"
	case isPython(caller.Object):
		return "a line of Python that py-spy would name"
	}
	return place(caller)
}

// line returns the innermost line of the program's own, from a frame outwards.
func (d describer) line(t *thread, from int) string {
	for _, frame := range t.stack.Frames[from:] {
		if isPython(frame.Object) {
			break
		}
		if inProgram(frame) {
			source := d.source(frame)
			if source != "" {
				return source
			}
		}
	}
	if frames := d.python[t.TID]; len(frames) > 0 {
		return frames[0].Source
	}
	return ""
}

func (d describer) source(f unwind.Frame) string { return cut(stall.SourceLine(d.process.Source(f))) }

// function names the innermost function of the program's own.
func (d describer) function(t *thread) string {
	i := max(slices.IndexFunc(t.stack.Frames, inProgram), 0)
	frame := t.stack.Frames[i]
	switch python := d.python[t.TID]; {
	case len(python) > 0 && (isPython(frame.Object) || frame.Function == ""):
		return python[0].Function
	case isPython(frame.Object):
		return "Python"
	case frame.Function == "":
		return objectName(frame)
	}
	return place(frame)
}

// place names a frame's function or, in a stripped file, gives an address for addr2line.
func place(f unwind.Frame) string {
	if f.Function != "" {
		return cut(unwind.Readable(f.Function))
	}
	if f.Offset == 0 {
		return objectName(f)
	}
	if f.Return {
		f.Offset-- // or addr2line might give the next line
	}
	return fmt.Sprintf("%s+%#x", objectName(f), f.Offset)
}

func objectName(f unwind.Frame) string {
	if f.Object == "" {
		return "generated code"
	}
	return cut(path.Base(f.Object))
}

func cut(name string) string { return fmt.Sprintf("%.*s", maxName, name) }

// stacks gives the stacks of the threads that run the program's code, the main one first.
func (d describer) stacks() (stacks []stall.Stack) {
	for _, t := range d.threads {
		if t.err != nil || !t.mayCallMPI() {
			continue
		}
		frames := d.frames(t)
		i := slices.IndexFunc(stacks, func(s stall.Stack) bool { return slices.Equal(s.Frames, frames) })
		if i >= 0 {
			stacks[i].Threads++
		} else if len(stacks) < maxStacks {
			stacks = append(stacks, stall.Stack{Threads: 1, Frames: frames})
		}
	}
	return stacks
}

// frames starts at the call with which the thread has left the program's code, since what lies
// deeper changes from moment to moment. Python's frames take the place of its interpreter's.
func (d describer) frames(t *thread) (frames []stall.Frame) {
	native := t.stack.Frames
	if t.call != "" {
		frames, native = append(frames, stall.Frame{Function: t.call}), native[t.callFrame+1:]
	} else {
		native = native[max(slices.IndexFunc(native, inProgram)-1, 0):]
	}
	for _, frame := range native[:min(len(native), maxFrames)] {
		if python := d.python[t.TID]; isPython(frame.Object) && len(python) > 0 {
			return append(frames, python...)
		}
		shown := stall.Frame{Function: place(frame)}
		if inProgram(frame) {
			shown.Source = d.source(frame)
		}
		frames = append(frames, shown)
		if frame.Function == "main" {
			break
		}
	}
	return frames
}
