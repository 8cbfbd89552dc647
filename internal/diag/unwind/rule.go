package unwind

import (
	"bytes"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// rule says how to find the caller's registers at one instruction. It is a row of the call frame table.
type rule struct {
	cfa          frame.DWRule
	saved        []savedRegister
	returnColumn uint64
	signal       bool   // the caller was interrupted, and made no call
	begin, end   uint64 // the function's extent in the object, if an FDE gave it
}

type savedRegister struct {
	number uint64
	frame.DWRule
}

// ruleAt returns the rule at an address, or nil.
func (o *object) ruleAt(address uint64) *rule {
	r, known := o.rules[address]
	if known {
		return r
	}
	r = o.findRule(address)
	o.rules[address] = r
	o.charge(r.size())
	return r
}

func (o *object) findRule(address uint64) *rule {
	// Where aarch64's trampoline has an FDE at all, that omits the interrupted function.
	if o.arch == ARM64 && o.inTrampoline(address) {
		return trampolineRule(o.arch)
	}
	entry := o.findFrameEntry(address)
	switch {
	case entry != nil:
		return entry.ruleAt(address)
	case o.inTrampoline(address):
		return trampolineRule(o.arch)
	}
	return o.pltRule(address)
}

func (e *frameEntry) ruleAt(address uint64) *rule {
	row, err := e.EstablishFrame(address)
	if err != nil {
		return nil
	}
	r := &rule{cfa: row.CFA, returnColumn: row.RetAddrReg, signal: e.signal, begin: e.Begin(), end: e.End()}
	// An expression points into the whole program, which the cache should not keep.
	r.cfa.Expression = bytes.Clone(r.cfa.Expression)
	for number, saved := range row.Regs {
		saved.Expression = bytes.Clone(saved.Expression)
		r.saved = append(r.saved, savedRegister{number: number, DWRule: saved})
	}
	return r
}

// size is roughly how many bytes the rule takes.
func (r *rule) size() int {
	if r == nil {
		return 0
	}
	size := 2*cacheEntryBytes + len(r.cfa.Expression) + cap(r.saved)*cacheEntryBytes
	for _, saved := range r.saved {
		size += len(saved.Expression)
	}
	return size
}

// outermost reports whether the function says that it has no caller.
func (r *rule) outermost() bool {
	for _, saved := range r.saved {
		if saved.number == r.returnColumn {
			return saved.Rule == frame.RuleUndefined
		}
	}
	return false
}

// frameAddress computes the canonical frame address, which is the stack pointer before the call.
func (r *rule) frameAddress(registers *registerSet, stack stackCopy) (uint64, bool) {
	switch r.cfa.Rule {
	case frame.RuleCFA:
		base, ok := registers.get(r.cfa.Reg)
		return base + uint64(r.cfa.Offset), ok
	case frame.RuleExpression:
		return evaluate(r.cfa.Expression, registers, stack)
	}
	return 0, false
}

// caller computes the caller's registers, with its program counter.
func (r *rule) caller(arch Arch, registers *registerSet, stack stackCopy) (registerSet, bool) {
	cfa, ok := r.frameAddress(registers, stack)
	if !ok {
		return registerSet{}, false
	}
	caller := *registers
	caller.forget(arch.programCounter())
	caller.set(arch.StackPointer(), cfa)
	for _, saved := range r.saved {
		value, ok := saved.restore(cfa, registers, stack)
		if ok {
			caller.set(saved.number, value)
		} else {
			caller.forget(saved.number)
		}
	}
	pc, ok := caller.get(r.returnColumn)
	if !r.signal {
		caller.known &= arch.calleeSaved() | 1<<arch.StackPointer()
	}
	caller.set(arch.programCounter(), arch.withoutAuthentication(pc))
	_, hasStack := caller.get(arch.StackPointer())
	return caller, ok && hasStack
}

// restore returns the value that the register has in the caller.
func (s savedRegister) restore(cfa uint64, registers *registerSet, stack stackCopy) (uint64, bool) {
	switch s.Rule {
	case frame.RuleSameVal:
		return registers.get(s.number)
	case frame.RuleRegister:
		return registers.get(s.Reg)
	case frame.RuleOffset:
		return s.load(cfa+uint64(s.Offset), registers, stack)
	case frame.RuleValOffset:
		return cfa + uint64(s.Offset), true
	case frame.RuleValExpression:
		return evaluate(s.Expression, registers, stack, cfa)
	case frame.RuleExpression:
		address, ok := evaluate(s.Expression, registers, stack, cfa)
		if ok {
			return s.load(address, registers, stack)
		}
	}
	return 0, false
}

// load reads a saved register. Compilers leave the rule in force after the epilogue has popped it, and the slot then
// lies just below the stack that was copied.
func (s savedRegister) load(address uint64, registers *registerSet, stack stackCopy) (uint64, bool) {
	const redZone = 128
	if address < stack.start && stack.start-address <= redZone && s.number != amd64PC {
		return registers.get(s.number)
	}
	return stack.word(address)
}
