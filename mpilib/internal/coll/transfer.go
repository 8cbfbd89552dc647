package coll

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A transfer is a send or a receive that the running call has started.
type transfer struct {
	request *engine.Request
	peer    int
	want    int // the bytes that a receive must get; -1 for a send
	typ     engine.Type
}

func (l *Lane) tag() int { return int(l.digest & math.MaxInt32) }

func (l *Lane) send(buf []byte, to int)   { l.sendData(engine.Data{Bytes: buf}, to) }
func (l *Lane) recv(buf []byte, from int) { l.recvData(engine.Data{Bytes: buf}, from) }

func (l *Lane) sendData(d engine.Data, to int) {
	if l.err != nil {
		return
	}
	l.e.Lock()
	l.pending = append(l.pending, transfer{l.comm.PostSend(engine.Collective, &d, to, l.tag(), 0, 0), to, -1, d.Type})
	l.e.Unlock()
}

func (l *Lane) recvData(d engine.Data, from int) {
	if l.err != nil {
		return
	}
	l.e.Lock()
	l.pending = append(l.pending, transfer{l.comm.PostRecv(engine.Collective, &d, from, l.tag()), from, d.Size(), d.Type})
	l.e.Unlock()
}

// wait ends every started transfer, so that the engine has finished with their buffers.
func (l *Lane) wait() {
	if len(l.pending) == 0 {
		return
	}
	l.e.Lock()
	defer l.e.Unlock()
	for _, t := range l.pending {
		if l.err == nil {
			l.fail(l.complete(t))
		}
		if !t.request.Done() {
			t.request.Abandon(l.err)
		}
		t.request.Release()
	}
	l.pending = l.pending[:0]
}

func (l *Lane) complete(t transfer) error {
	r := t.request
	if err := l.e.Wait(l.ctx, l.name, r); err != nil {
		return err
	}
	arrived := r.Err == nil || errors.Is(r.Err, engine.ErrTruncated) || errors.Is(r.Err, engine.ErrType)
	switch {
	case t.want < 0 || !arrived:
		return r.Err
	case errors.Is(r.Err, engine.ErrType):
		return errBlockType(t.peer, l.all.rank, r.Status.Type, t.typ)
	case r.Status.Bytes != t.want:
		return errBlockLength(t.peer, l.all.rank, r.Status.Bytes, t.want, cmp.Or(int(t.typ.Size), l.elem))
	}
	return nil
}

// await waits for a condition that the rank peer will bring about.
func (l *Lane) await(peer int, cond engine.Condition) {
	if l.err != nil {
		return
	}
	l.e.Lock()
	l.fail(l.comm.Await(l.ctx, l.name, peer, cond))
	l.crowded = l.e.Crowded()
	l.e.Unlock()
}

func (l *Lane) linked(rank int) bool {
	l.e.Lock()
	defer l.e.Unlock()
	return l.e.Linked(l.comm.Peer(rank))
}

func (l *Lane) nudge(rank int) {
	l.e.Lock()
	l.e.Nudge(l.comm.Peer(rank))
	l.e.Unlock()
}

// Fail ends the running call with err, and revokes the communicator so that no
// other rank waits for this one.
func (l *Lane) Fail(err error) {
	l.e.Lock()
	l.fail(err)
	l.e.Unlock()
}

// fail is Fail with the engine's lock held. It ignores nil.
func (l *Lane) fail(err error) {
	if err != nil && l.err == nil {
		l.err = l.giveUp(l.name, l.explain(err))
	}
}

// giveUp makes sure that the other ranks leave a call that this one cannot
// finish, and returns the error for its caller. The engine's lock is held.
func (l *Lane) giveUp(name string, cause error) error {
	defer func() { l.hear(cause) }()
	// Every member hears of a death or a revocation without this rank's help.
	if errors.Is(cause, context.Canceled) || errors.Is(cause, context.DeadlineExceeded) {
		cause = errCancelled(name, cause)
	} else if l.broken() != nil {
		return cause
	}
	l.comm.Revoke(cause)
	return cause
}
