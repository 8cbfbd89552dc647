package rma

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// Memory is what a rank exposes.
type Memory struct {
	Bytes     []byte
	Dynamic   bool // it has no Bytes, but what [Window.Expose] adds
	Equal     equality
	Operators []*reduce.Op // the binding's own, each numbered by its place

	regions regions
	staged  []byte // scratch
}

// apply carries out m, or none of it. It appends to previous what m's runs
// held, if m asks for that.
func (mem *Memory) apply(m *message, previous []byte) ([]byte, error) {
	if m.tag != 0 {
		return nil, errMalformed
	}
	if err := mem.check(m); err != nil {
		return nil, err
	}
	op, operand := mem.operator(m), m.operand
	for runs := m.runs; len(runs) > 0; {
		here, used := mem.firstRun(runs), runSize
		inPlace := m.action != Combine || op.Fits(bounds(runs))
		if !inPlace {
			here, used = mem.gather(op, runs)
		}
		if m.answer == answerBytes {
			previous = append(previous, here...)
		}
		operand = update(m.action, op, mem.Equal, here, operand)
		if !inPlace {
			mem.scatter(here, runs[:used])
		}
		runs = runs[used:]
	}
	return previous, nil
}

// update applies the start of operand to here, and returns the rest.
func update(action Action, op *reduce.Op, equal equality, here, operand []byte) []byte {
	switch action {
	case Write:
		return operand[copy(here, operand):]
	case Combine:
		op.Combine(here, here, operand)
		return operand[len(here):]
	case CompareAndSwap:
		if equal.holds(here, operand[:len(here)]) {
			copy(here, operand[len(here):])
		}
	}
	return nil
}

// gather copies the first runs until it has whole elements, for those that are not aligned
// or have a gap inside. It also returns how many bytes of runs describe them.
func (mem *Memory) gather(op *reduce.Op, runs []byte) (elements []byte, used int) {
	mem.staged = mem.staged[:0]
	for used == 0 || !op.Fits(0, uint64(len(mem.staged))) {
		mem.staged = append(mem.staged, mem.firstRun(runs[used:])...)
		used += runSize
	}
	return mem.staged, used
}

func (mem *Memory) scatter(elements, runs []byte) {
	for ; len(runs) > 0; runs = runs[runSize:] {
		elements = elements[copy(mem.firstRun(runs), elements):]
	}
}

// operator returns the one that m names, or nil.
func (mem *Memory) operator(m *message) *reduce.Op {
	if m.op == reduce.UserCommutative && int(m.element) < len(mem.Operators) {
		return mem.Operators[m.element]
	}
	return reduce.Builtin(m.op, m.element)
}

// An equality compares two elements. Nil compares their bytes.
type equality func(a, b []byte) bool

func (equal equality) holds(a, b []byte) bool {
	if equal == nil {
		return bytes.Equal(a, b)
	}
	return equal(a, b)
}

// bounds returns those of the first run.
func bounds(runs []byte) (offset, length uint64) {
	return binary.LittleEndian.Uint64(runs), binary.LittleEndian.Uint64(runs[8:])
}

func (mem *Memory) firstRun(runs []byte) []byte {
	offset, length := bounds(runs)
	if mem.Dynamic {
		return unsafe.Slice((*byte)(unsafe.Add(nil, offset)), length)
	}
	return mem.Bytes[offset:][:length]
}

// check returns why m cannot be carried out, or nil.
func (mem *Memory) check(m *message) error {
	size, total := uint64(len(mem.Bytes)), uint64(0)
	for runs := m.runs; len(runs) > 0; runs = runs[runSize:] {
		offset, length := bounds(runs)
		if mem.Dynamic && !mem.regions.cover(offset, length) {
			return fmt.Errorf("rank %d accessed %d bytes at %#x, which are not attached to the window", m.origin, length, offset)
		}
		if !mem.Dynamic && (offset > size || length > size-offset) {
			return errMalformed
		}
		total += length
	}
	if !mem.agrees(m, total) {
		return errMalformed
	}
	return nil
}

// agrees reports whether the parts of m suit each other, given the bytes that its runs hold.
func (mem *Memory) agrees(m *message, total uint64) bool {
	switch operand := uint64(len(m.operand)); {
	case m.tag != 0:
		return m.action <= Write && len(m.runs) == runSize && operand == 0
	case m.action == Read:
		return operand == 0 && total <= maxRead
	case m.action == CompareAndSwap:
		return len(m.runs) == runSize && operand == 2*total
	case m.action == Combine:
		op := mem.operator(m)
		return op != nil && op.Fits(0, total) && operand == total
	default:
		return operand == total
	}
}
