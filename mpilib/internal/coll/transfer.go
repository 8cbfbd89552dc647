package coll

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// A transfer is a send or a receive that the running call has started.
type transfer struct {
	request *engine.Request
	peer    int
	want    int // the bytes that a receive must get, or anyLength
	typ     datatype.Type
}

// anyLength is what a send wants, and a receive whose message says its own length.
const anyLength = -1

// tag leaves the lowest tags to the sparse all-to-all.
func (r *Runner) tag() int { return max(int(r.call.Digest&math.MaxInt32), firstDigestTag) }

func (r *Runner) send(buf []byte, to int) {
	r.sendData(&datatype.Buffer{Bytes: buf, Type: r.call.Held}, to)
}

func (r *Runner) recv(buf []byte, from int) {
	r.recvData(&datatype.Buffer{Bytes: buf, Type: r.call.Wanted}, from)
}

func (r *Runner) sendData(d *datatype.Buffer, to int) {
	if r.call.Err != nil {
		return
	}
	r.e.Lock()
	request := r.comm.PostSend(engine.Collective, d, to, r.tag(), r.votes.stamp(), 0)
	r.pending = append(r.pending, transfer{request, to, anyLength, d.Type})
	r.e.Unlock()
}

func (r *Runner) recvData(d *datatype.Buffer, from int) { r.postRecv(d, from, d.Size()) }

func (r *Runner) postRecv(d *datatype.Buffer, from, want int) {
	if r.call.Err != nil {
		return
	}
	r.e.Lock()
	request := r.comm.PostRecv(engine.Collective, d, from, r.tag())
	r.pending = append(r.pending, transfer{request, from, want, d.Type})
	r.e.Unlock()
}

// beside runs step while the started transfers go on. It does not wait for them, and its messages cannot match them.
func (r *Runner) beside(step func()) {
	digest := r.call.Digest
	r.call.Digest = signature.Mix(digest, 1)
	r.pending, r.setAside = r.setAside, r.pending
	step()
	r.pending, r.setAside = r.setAside, r.pending
	r.call.Digest = digest
}

// wait ends every started transfer, so that the engine has finished with their buffers.
func (r *Runner) wait() {
	if len(r.pending) == 0 {
		return
	}
	r.e.Lock()
	defer r.e.Unlock()
	for i := range r.pending {
		t := &r.pending[i]
		if r.call.Err == nil {
			r.fail(r.complete(t))
		}
		if !t.request.Done() {
			t.request.Abandon(r.call.Err)
			_ = r.e.Wait(context.Background(), r.name, t.request) // a device may be using the buffer
		}
		t.request.Release()
	}
	r.pending = r.pending[:0]
}

func (r *Runner) complete(t *transfer) error {
	request := t.request
	if err := r.waitFor(request); err != nil {
		return err
	}
	arrived := request.Err == nil || errors.Is(request.Err, mpierr.ErrTruncated) || errors.Is(request.Err, mpierr.ErrType)
	switch {
	case t.want == anyLength || !arrived:
		return request.Err
	case errors.Is(request.Err, mpierr.ErrType):
		return errBlockType(t.peer, r.all.rank, request.Status.Type, t.typ)
	case request.Status.Bytes != t.want:
		return errBlockLength(t.peer, r.all.rank, request.Status.Bytes, t.want, cmp.Or(int(t.typ.Size), r.call.Elem))
	}
	if r.votes.inStamps {
		r.votes.note(request.Status.Stamp)
	}
	if t.want > 0 {
		r.call.Held = r.call.Held.With(request.Status.Type)
	}
	return nil
}

// await waits for a condition that the rank peer will bring about.
func (r *Runner) await(peer int, cond engine.Condition) {
	if r.call.Err != nil {
		return
	}
	r.e.Lock()
	r.fail(r.waitUntil(peer, cond))
	r.call.Crowded = r.e.Crowded()
	r.e.Unlock()
}

func (r *Runner) linked(rank int) bool {
	r.e.Lock()
	defer r.e.Unlock()
	return r.e.Linked(r.comm.Peer(rank))
}

func (r *Runner) wakePeer(rank int) {
	r.e.Lock()
	r.e.WakePeer(r.comm.Peer(rank))
	r.e.Unlock()
}
