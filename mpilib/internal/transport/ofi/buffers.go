//go:build linux && cgo

package ofi

import (
	"errors"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/libfabric"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// envelope starts every message on the fabric. A segment of the frame's payload follows.
type envelope struct {
	token    uint64 // the receiver's
	source   uint32 // the sender's rank
	sequence uint32 // counts the messages of one link
	header   transport.Header
}

const (
	envelopeSize = int(unsafe.Sizeof(envelope{}))
	bufferSize   = libfabric.MinMessage
	maxSegment   = bufferSize - envelopeSize
	maxPayload   = 4 * maxSegment
	blockBuffers = 64
)

func envelopeOf(message []byte) *envelope {
	return (*envelope)(unsafe.Pointer((*[envelopeSize]byte)(message)))
}

// An operation is what the provider may have in hand: a buffer for frames, or a piece of a transfer.
type operation struct {
	kind    operationKind
	context libfabric.Context

	buffer       []byte
	registration *libfabric.Registration
	link         *link         // that a send is for
	transfer     *transfer     // that a piece or a guard's read belongs to
	posted       time.Duration // when a guard's read was
}

type operationKind uint8

const (
	sendBuffer operationKind = iota
	receiveBuffer
	transferPiece
)

func (t *Transport) newOperation(kind operationKind) *operation {
	op := &operation{kind: kind}
	t.operations = append(t.operations, op)
	op.context = t.endpoint.NewContext(uint32(len(t.operations)))
	return op
}

// mapMemory gives memory outside Go's heap, whose pages stay the same for as long as they are registered.
func mapMemory(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
}

func (t *Transport) newBlock(kind operationKind) ([]*operation, error) {
	block, err := mapMemory(blockBuffers * bufferSize)
	if err != nil {
		return nil, err
	}
	access := libfabric.Messages
	if kind == sendBuffer && t.endpoint.RMA {
		access |= libfabric.LocalRead // for guards
	}
	registration, err := t.endpoint.Register(block, access)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(block))
	}
	t.blocks = append(t.blocks, block)
	var made []*operation
	for buffer := range slices.Chunk(block, bufferSize) {
		op := t.newOperation(kind)
		op.buffer, op.registration = buffer, registration
		made = append(made, op)
	}
	return made, nil
}

func (t *Transport) makeBuffers() (err error) {
	t.injected = make([]byte, maxInject)
	if err := t.makeGuards(); err != nil {
		return err
	}
	t.spare, err = t.newBlock(sendBuffer)
	if err != nil {
		return err
	}
	t.unposted, err = t.newBlock(receiveBuffer)
	if err != nil {
		return err
	}
	return t.postReceives()
}

func (t *Transport) freeBuffers() (err error) {
	for _, block := range t.blocks {
		err = errors.Join(err, unix.Munmap(block))
	}
	t.blocks = nil
	return err
}
