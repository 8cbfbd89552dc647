package sampler

import (
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/probe"
)

// A thread is one sample, with what its stack says.
type thread struct {
	probe.Thread
	stack unwind.Stack
	err   error // why there is no stack

	call      string // the outermost MPI call on the stack, or ""
	callFrame int
	kind      callKind
}

// findCall takes the outermost call, since bindings call C and collectives call point-to-point.
func (t *thread) findCall(process *unwind.Process) {
	frames := t.stack.Frames
	outermost := -1 // of the frames in an MPI library
	for i, frame := range slices.Backward(frames) {
		if outermost < 0 && isMPI(frame.Object) {
			outermost = i
		}
		t.call = callAt(process, frames[i:])
		if t.call != "" {
			t.callFrame, t.kind = max(i, outermost), kindOf(t.call)
			break
		}
	}
	if t.call == "" && outermost >= 0 && t.mayCallMPI() {
		t.call, t.callFrame = UnknownWait.Call, outermost
	}
	// A profiling tool's wrapper is part of the call.
	for t.call != "" && t.callFrame+1 < len(frames) && callOf(frames[t.callFrame+1].Function) == t.call {
		t.callFrame++
	}
	if t.inCallback() {
		t.kind = local
	}
}

// inCallback reports whether the call runs the program's own code, such as its reduction operator.
func (t *thread) inCallback() bool {
	caller, known := t.caller()
	if !known || t.stack.Frames[t.callFrame].Object == caller.Object { // then MPI is linked into the program
		return false
	}
	return slices.ContainsFunc(t.stack.Frames[:t.callFrame], func(f unwind.Frame) bool { return f.Object == caller.Object })
}

// callAt returns the MPI call that the first of frames belongs to, or "".
func callAt(process *unwind.Process, frames []unwind.Frame) string {
	frame := frames[0]
	if isMPI(frame.Object) || callOf(frame.Function) != "" {
		for _, symbol := range process.Names(frame) {
			call := callOf(symbol)
			if call != "" && (isMPI(frame.Object) || isProfilingName(symbol)) {
				return call
			}
		}
	}
	// A call that has ended with a jump to another function has left no frame of its own.
	if len(frames) > 1 && isRuntime(frame.Object) && inProgram(frames[1]) {
		return callOf(process.Callee(frames[1]))
	}
	return ""
}

func inProgram(f unwind.Frame) bool { return isProgram(f.Object) }

func (t *thread) blocks() bool { return t.call != "" && t.kind == blocking }

func (t *thread) polls() bool { return t.call != "" && t.kind == polling }

// keepsLoopGoing reports whether a sample outside a polling call is still no work: the thread
// reads the clock, as a loop with a time-out does, or is in mpi4py.
func (t *thread) keepsLoopGoing() bool {
	isClockOrBinding := func(f unwind.Frame) bool { return f.Object == vdso || isMPI4Py(f.Object) }
	return t.call == "MPI_Wtime" || slices.ContainsFunc(t.stack.Frames, isClockOrBinding)
}

func (t *thread) waits() bool { return t.blocks() || t.polls() }

// caller returns the frame to which the thread's MPI call returns.
func (t *thread) caller() (unwind.Frame, bool) {
	if t.call == "" || t.callFrame+1 == len(t.stack.Frames) {
		return unwind.Frame{}, false
	}
	caller := t.stack.Frames[t.callFrame+1]
	return caller, !isMPI(caller.Object)
}

// lostInMPI reports whether the stack gives out before it leaves the MPI library or what that uses.
func (t *thread) lostInMPI() bool {
	if t.stack.Complete || t.err != nil {
		return false
	}
	return t.State == probe.Running && !slices.ContainsFunc(t.stack.Frames, inProgram)
}

// mayCallMPI is false of the threads that libraries keep for themselves, and of idle OpenMP workers.
func (t *thread) mayCallMPI() bool {
	return t.TID == t.PID || t.err != nil || slices.ContainsFunc(t.stack.Frames, inProgram)
}

// computes reports whether the thread runs the program's code, and does not merely spin in a library.
func (t *thread) computes() bool {
	i := slices.IndexFunc(t.stack.Frames, func(f unwind.Frame) bool { return !isSystem(f.Object) })
	return t.State == probe.Running && !t.waits() && i >= 0 && (t.call != "" || inProgram(t.stack.Frames[i]))
}

func (t *thread) inKernel() bool { return errors.Is(t.err, probe.ErrInKernel) }

// waitsForThread reports whether the thread only joins or spins beside others.
func (t *thread) waitsForThread() bool {
	if t.State == probe.Running {
		return t.err == nil && !t.computes()
	}
	call, _ := probe.Syscall(t.Thread) // an unknown call is no futex
	return call.Name == "futex"
}
