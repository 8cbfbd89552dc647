//go:build linux && cgo

package ofi

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/gompi-hpc/gompi/internal/net/libfabric"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A rank that loses a link must give its program the buffers of its sends, although the peer may live and be reading
// them. Closing their regions does not do: a read that has begun may go on, and a key may be given out again. So:
//
//   - A rank has a guard for each peer: a byte that the peer can read, and that is set once their link has failed.
//   - It keeps an offered buffer for holdTime after that.
//   - A read succeeds only if it ends within guardTime of the start of a read that found the guard clear.
//
// A guard's read is a piece of the transfer that needs it. It goes ahead of the data, and
// again afterwards only if the data has taken too long. The two ranks' clocks need only agree in rate.
const (
	guardTime = 200 * time.Millisecond
	holdTime  = guardTime + guardTime/4

	guardClear = 0
	guardSet   = 1
)

var errGuardSet = errors.New("it gave up its link to this rank while this rank read its memory")

// guarding is the part of a Transport that guards need.
type guarding struct {
	guards      []byte           // by peer
	guardsStart transport.Remote // zero if the provider cannot read
	held        []heldRegion     // oldest first
}

// linkGuard is the same part of a link.
type linkGuard struct {
	guard      transport.Remote // the peer's, for this rank
	validUntil time.Duration    // a read that ends before this has the right bytes
	recheckAt  time.Duration    // from then on a read takes the guard with it
}

// A heldRegion waits for the end of its CloseLater.
type heldRegion struct {
	*region
	until time.Duration
	done  transport.Completion
}

func (t *Transport) makeGuards() (err error) {
	t.guards, err = mapMemory(t.config.Size)
	if err != nil {
		return err
	}
	t.blocks = append(t.blocks, t.guards)
	if !t.endpoint.RMA {
		return nil
	}
	registration, err := t.endpoint.Register(t.guards, libfabric.RemoteRead)
	if err != nil {
		return err
	}
	t.guardsStart = transport.Remote{Address: registration.Address, Key: registration.Key}
	return nil
}

const guardNameSize = 16

// appendGuardName says where a peer finds its guard.
func (t *Transport) appendGuardName(b []byte, peer int) []byte {
	b = binary.NativeEndian.AppendUint64(b, t.guardsStart.Address+uint64(peer))
	return binary.NativeEndian.AppendUint64(b, t.guardsStart.Key)
}

func decodeGuardName(b []byte) transport.Remote {
	return transport.Remote{Address: binary.NativeEndian.Uint64(b), Key: binary.NativeEndian.Uint64(b[8:])}
}

// postGuardRead borrows a buffer for sending, which is registered already.
func (t *Transport) postGuardRead(x *transfer) error {
	l, op := x.link, t.spareBuffer()
	if op == nil {
		return libfabric.ErrAgain
	}
	op.posted = t.now()
	if err := t.endpoint.Read(op.buffer[:1], op.registration, l.address, l.guard.Address, l.guard.Key, op.context); err != nil {
		return err
	}
	t.spare = t.spare[:len(t.spare)-1]
	l.recheckAt = op.posted + guardTime/2
	x.addPiece(op)
	return nil
}

func (t *Transport) onGuardRead(op *operation, err error) {
	t.returnBuffer(op)
	switch l := op.transfer.link; {
	case err != nil:
	case op.buffer[0] == guardClear:
		l.validUntil = max(l.validUntil, op.posted+guardTime)
	default:
		t.fail(l, errGuardSet)
	}
	t.endPiece(op, err)
}

// CloseLater implements [transport.Region].
func (r *region) CloseLater(done transport.Completion) {
	t := r.owner
	t.held = append(t.held, heldRegion{r, t.now() + holdTime, done})
}

// closeHeld reports whether it has closed any. Once the endpoint has gone, no peer can read.
func (t *Transport) closeHeld() (closed bool) {
	for len(t.held) > 0 && (t.endpoint == nil || t.now() >= t.held[0].until) {
		h := t.held[0]
		t.held[0] = heldRegion{}
		t.held = t.held[1:]
		h.Close()
		h.done.Transferred(nil)
		closed = true
	}
	return closed
}
