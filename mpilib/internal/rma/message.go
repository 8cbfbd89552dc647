package rma

import (
	"encoding/binary"
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// An origin asks a target to act with one active message, little-endian:
//
//	0   window  uint64  id of the window's communicator
//	8   origin  uint32  rank that asks
//	12  action  uint8
//	13  op      uint8   reduce.ID, for Combine
//	14  answer  uint8   0 none, 1 empty, 2 the bytes as they were before
//	15  zero    uint8
//	16  runs    uint32  how many follow
//	20  tag     uint32  0, or that of a bulk transfer
//	24  runs of {offset, length uint64}, in bytes of the target's memory
//	    then the operand: nothing for Read, the old and the new element for
//	    CompareAndSwap, and otherwise as many bytes as the runs hold
//
// A bulk Read or Write has one run and no operand. Its bytes, and for a Write the
// empty answer, travel as messages with its tag, straight to or from the memory.
//
// Answers and lock grants are ordinary messages on the service lane, so that
// the engine fails them when the target dies or the window is revoked.
const (
	headerSize = 24
	runSize    = 16

	answerTag = 0
	grantTag  = 1
	bulkTag   = 2 // and up
)

// MaxAtomicSize is the largest element that one message can compare and swap.
const MaxAtomicSize = 2048

// Action is what a target does with its memory or its lock.
type Action uint8

// The values travel between ranks, so new ones go at the end.
const (
	Read Action = iota
	Write
	Combine
	CompareAndSwap
	lockExclusive
	lockShared
	unlock
)

type answer uint8

const (
	answerNone answer = iota
	answerEmpty
	answerBytes
)

type message struct {
	window  uint64
	origin  int
	action  Action
	op      reduce.ID
	answer  answer
	tag     int
	runs    []byte
	operand []byte
}

var errMalformed = errors.New("malformed one-sided request")

// appendTo appends all but the operand, which the caller packs in place.
func (m *message) appendTo(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, m.window)
	b = binary.LittleEndian.AppendUint32(b, uint32(m.origin))
	b = append(b, byte(m.action), byte(m.op), byte(m.answer), 0)
	b = binary.LittleEndian.AppendUint32(b, uint32(len(m.runs)/runSize))
	b = binary.LittleEndian.AppendUint32(b, uint32(m.tag))
	return append(b, m.runs...)
}

func appendRun(runs []byte, offset, length int) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(runs, uint64(offset)), uint64(length))
}

func decode(b []byte) (message, error) {
	if len(b) < headerSize || len(b) > engine.MaxActive {
		return message{}, errMalformed
	}
	m := message{
		window: binary.LittleEndian.Uint64(b),
		origin: int(int32(binary.LittleEndian.Uint32(b[8:]))),
		action: Action(b[12]), op: reduce.ID(b[13]), answer: answer(b[14]),
		tag: int(int32(binary.LittleEndian.Uint32(b[20:]))),
	}
	runs, rest := binary.LittleEndian.Uint32(b[16:]), b[headerSize:]
	if m.origin < 0 || m.tag != 0 && m.tag < bulkTag || m.action > unlock || m.answer > answerBytes || runs > uint32(len(rest)/runSize) {
		return message{}, errMalformed
	}
	m.runs, m.operand = rest[:runs*runSize], rest[runs*runSize:]
	return m, nil
}

// Memory is what a rank exposes.
type Memory struct {
	Bytes    []byte
	Element  engine.Type
	Operator func(reduce.ID) *reduce.Op // nil result if the element type has no such operator
	Equal    func(a, b []byte) bool     // compares two elements
}

// apply carries out m, or none of it. It appends to previous what m's runs
// held, if m asks for that.
func (mem *Memory) apply(m *message, previous []byte) ([]byte, error) {
	if m.tag != 0 || !mem.accepts(m) {
		return nil, errMalformed
	}
	var op *reduce.Op
	if m.action == Combine {
		if op = mem.Operator(m.op); op == nil {
			return nil, errMalformed
		}
	}
	operand := m.operand
	for runs := m.runs; len(runs) > 0; runs = runs[runSize:] {
		here := mem.firstRun(runs)
		if m.answer == answerBytes {
			previous = append(previous, here...)
		}
		switch m.action {
		case Write:
			operand = operand[copy(here, operand):]
		case Combine:
			op.Combine(here, here, operand)
			operand = operand[len(here):]
		case CompareAndSwap:
			if mem.Equal(here, operand[:len(here)]) {
				copy(here, operand[len(here):])
			}
		}
	}
	return previous, nil
}

func (mem *Memory) firstRun(runs []byte) []byte {
	return mem.Bytes[binary.LittleEndian.Uint64(runs):][:binary.LittleEndian.Uint64(runs[8:])]
}

func (mem *Memory) accepts(m *message) bool {
	size, element, total := uint64(len(mem.Bytes)), uint64(max(mem.Element.Size, 1)), uint64(0)
	for runs := m.runs; len(runs) > 0; runs = runs[runSize:] {
		offset, length := binary.LittleEndian.Uint64(runs), binary.LittleEndian.Uint64(runs[8:])
		if offset > size || length > size-offset || m.action >= Combine && (offset%element != 0 || length%element != 0) {
			return false
		}
		total += length
	}
	switch operand := uint64(len(m.operand)); {
	case m.tag != 0:
		return m.action <= Write && len(m.runs) == runSize && operand == 0
	case m.action == Read:
		return operand == 0 && total <= maxRead
	case m.action == CompareAndSwap:
		return len(m.runs) == runSize && total == element && operand == 2*element
	default:
		return operand == total
	}
}
