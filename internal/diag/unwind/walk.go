package unwind

// walker unwinds one sample.
type walker struct {
	process *Process
	arch    Arch
	stack   stackCopy
	steps   int
	guessed bool
}

// activation is a frame while it is being unwound.
type activation struct {
	registers registerSet // with the stack pointer and the program counter
	called    bool        // the program counter is a return address
}

func (p *Process) walk(s Sample) Stack {
	var first activation
	for number, value := range s.Registers {
		first.registers.set(number, value)
	}
	first.registers.set(s.Arch.programCounter(), s.PC)
	w := walker{process: p, arch: s.Arch, stack: stackCopy{start: s.Registers[s.Arch.StackPointer()], data: s.Stack}}
	return w.from(first)
}

// from returns the frames from one activation outwards.
func (w *walker) from(a activation) Stack {
	var stack Stack
	for len(stack.Frames) < maxFrames && w.steps < maxSteps {
		w.steps++
		f, o, r := w.describe(a)
		stack.Frames = append(stack.Frames, f)
		if r == nil {
			break
		}
		if r.outermost() {
			stack.Complete = true
			break
		}
		_, hasFrameAddress := r.frameAddress(&a.registers, w.stack)
		_, hasFramePointer := a.registers.get(w.arch.framePointer())
		if !hasFrameAddress && !hasFramePointer && !w.guessed {
			w.recoverFramePointer(&a, f, o, r)
		}
		caller, ok := w.step(a, r)
		if !ok {
			break
		}
		a = caller
	}
	return stack
}

// describe returns an activation's frame and, if they are known, its object and rule.
func (w *walker) describe(a activation) (Frame, *object, *rule) {
	f := Frame{PC: w.pc(a), Return: a.called, SP: w.sp(a)}
	m := w.process.mappingAt(f.instruction())
	if m != nil {
		f.Object = w.process.location.inside(m.path)
	}
	o, address := w.process.locate(f.instruction())
	if o == nil || o.arch != w.arch {
		return f, nil, nil
	}
	f.Offset = address + f.PC - f.instruction()
	return f, o, o.ruleAt(address)
}

// step returns the caller of an activation, if that is known and possible.
func (w *walker) step(a activation, r *rule) (activation, bool) {
	registers, ok := r.caller(w.arch, &a.registers, w.stack)
	caller := activation{registers: registers, called: !r.signal}
	if !ok || w.process.mappingAt(w.pc(caller)) == nil {
		return caller, false
	}
	// A handler may have a stack of its own, and a function that has made no call may have used none.
	ascends := w.sp(caller) > w.sp(a) || w.sp(caller) == w.sp(a) && !a.called
	return caller, ascends || r.signal
}

func (w *walker) pc(a activation) uint64 {
	return a.registers.values[w.arch.programCounter()]
}

func (w *walker) sp(a activation) uint64 {
	return a.registers.values[w.arch.StackPointer()]
}
