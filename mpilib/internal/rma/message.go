package rma

import (
	"encoding/binary"
	"errors"
	"math"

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
//	15  element uint8   reduce.Element, for Combine; with a user's op, its place in Memory.Operators
//	16  runs    uint32  how many follow
//	20  tag     uint32  0, or that of a bulk transfer
//	24  runs of {offset, length uint64}, in bytes of the target's memory, or addresses if that is dynamic
//	    then the operand: nothing for Read, the old and the new element for
//	    CompareAndSwap, and otherwise as many bytes as the runs hold
//
// A short message may leave out what it has in common with the one before it: see abridge.go.
//
// A bulk Read or Write has one run and no operand. Its bytes, and for a Write the
// empty answer, travel as messages with its tag, straight to or from the memory.
//
// Answers, lock grants and signals are ordinary messages on the service lane, so that
// the engine fails them when the target dies or the window is revoked.
const (
	headerSize = 24
	runSize    = 16

	answerTag = 0
	grantTag  = 1
	bulkTag   = 2 // and up, to below neverTag
	neverTag  = signalTag - 1
	signalTag = math.MaxInt32 - 1 // plus the Signal
)

// MaxAtomicSize is the largest element that one message can compare and swap.
const MaxAtomicSize = 2048

// Action is what a target does with its memory, its lock or its key.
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
	lockOneOfAll
	askKey
	recallKey
	returnKey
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
	element reduce.Element
	answer  answer
	tag     int
	runs    []byte
	operand []byte
}

var errMalformed = errors.New("malformed one-sided request")

// appendTo appends all but the operand, which the caller packs in place.
func (m *message) appendTo(b []byte) []byte {
	return append(m.appendHeader(b, len(m.runs)/runSize), m.runs...)
}

func (m *message) appendHeader(b []byte, runs int) []byte {
	b = binary.LittleEndian.AppendUint64(b, m.window)
	b = binary.LittleEndian.AppendUint32(b, uint32(m.origin))
	b = append(b, byte(m.action), byte(m.op), byte(m.answer), byte(m.element))
	b = binary.LittleEndian.AppendUint32(b, uint32(runs))
	return binary.LittleEndian.AppendUint32(b, uint32(m.tag))
}

func appendRun(runs []byte, offset, length int) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(runs, uint64(offset)), uint64(length))
}

// decode sets m field by field, since copying it would take as long as all the rest.
func (m *message) decode(b []byte) error {
	if len(b) < headerSize || len(b) > engine.MaxActive {
		return errMalformed
	}
	m.window = binary.LittleEndian.Uint64(b)
	m.origin = int(int32(binary.LittleEndian.Uint32(b[8:])))
	m.action, m.op = Action(b[12]), reduce.ID(b[13])
	m.answer, m.element = answer(b[14]), reduce.Element(b[15])
	m.tag = int(int32(binary.LittleEndian.Uint32(b[20:])))
	runs, rest := binary.LittleEndian.Uint32(b[16:]), b[headerSize:]
	if m.origin < 0 || m.tag != 0 && m.tag < bulkTag || m.action > returnKey || m.answer > answerBytes || runs > uint32(len(rest)/runSize) {
		return errMalformed
	}
	m.runs, m.operand = rest[:runs*runSize], rest[runs*runSize:]
	return nil
}
