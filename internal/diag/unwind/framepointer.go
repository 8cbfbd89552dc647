package unwind

import "slices"

// recoverFramePointer sets the frame pointer of a function that needs it, when no callee saved it and the sample
// lacks it. The frame pointer points at the caller's, above which lies the return address.
//
// A frame's unused parts hold the return addresses of earlier calls, from which the stack may well unwind to its end.
// So that alone is not believed. The place must also follow from the function's prologue, or be the only one whose
// call names this function.
func (w *walker) recoverFramePointer(a *activation, f Frame, o *object, r *rule) {
	w.guessed = true
	if r.end-r.begin > maxFunctionBytes {
		return
	}
	code := o.read(r.begin, r.end-r.begin)
	pc := f.Offset - r.begin
	if pc > uint64(len(code)) {
		return
	}
	// Anywhere else the function may be in its epilogue, or pushing arguments.
	var size frameSize
	if f.Return || endsInSystemCall(w.arch, code[:pc]) {
		size = measureFrame(w.arch, code, pc, f.Return, r)
	}
	function := f.PC - f.Offset + r.begin
	lowest := f.SP + size.bytes

	if size.fixed {
		caller, call := w.tryFramePointer(*a, r, lowest)
		if call.found && (call.target == function || w.from(caller).Complete) {
			a.registers.set(w.arch.framePointer(), lowest)
			return
		}
	}

	pointer, ok := w.searchFramePointer(*a, r, function, lowest)
	if ok {
		a.registers.set(w.arch.framePointer(), pointer)
	}
}

// searchFramePointer finds the only place, from lowest up, whose call names the function and whose callers unwind.
func (w *walker) searchFramePointer(a activation, r *rule, function, lowest uint64) (match uint64, found bool) {
	inFunction := func(f Frame) bool { return f.instruction()-function < r.end-r.begin }
	for pointer := lowest; pointer-w.stack.start < uint64(len(w.stack.data)); pointer += 8 {
		caller, call := w.tryFramePointer(a, r, pointer)
		named := call.target == function
		if !call.found || found && !named {
			continue
		}
		callers := w.from(caller)
		// A function that is among its own callers may have been named by an outer call, and not by this one.
		ambiguous := callers.Complete && (found || slices.ContainsFunc(callers.Frames, inFunction))
		if ambiguous {
			return 0, false
		}
		if callers.Complete && named {
			match, found = pointer, true
		}
	}
	return match, found && w.steps < maxSteps
}

// tryFramePointer returns the caller that a frame pointer would imply, and the call that this made.
func (w *walker) tryFramePointer(a activation, r *rule, pointer uint64) (activation, callSite) {
	a.registers.set(w.arch.framePointer(), pointer)
	caller, ok := w.step(a, r)
	pc := w.pc(caller)
	above, _ := w.stack.word(pointer + 8)
	if !ok || w.steps >= maxSteps || w.arch.withoutAuthentication(above) != pc {
		return caller, callSite{}
	}
	w.steps++
	o, address := w.process.locate(pc - 1)
	if o == nil {
		return caller, callSite{}
	}
	// The kernel calls a signal handler.
	if o.inTrampoline(address) {
		return caller, callSite{found: true}
	}
	return caller, callBefore(w.arch, o.read(address+1-longestCall, longestCall), pc)
}
