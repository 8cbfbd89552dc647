package shm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/socket"
)

// Dial implements transport.Transport. It sets no time limit, since the peer may
// be stopped in a debugger; the kernel ends the call if the peer dies.
func (t *Transport) Dial(ctx context.Context, to procid.ID, encoded []byte) error {
	a, err := decodeAddress(encoded)
	if err != nil {
		return err
	}
	if t.config.InProcess {
		return inProcess.link(t, a)
	}
	select {
	case t.calls <- struct{}{}:
		defer func() { <-t.calls }()
	case <-ctx.Done():
		return ctx.Err()
	}
	reply, err := call(ctx, a, t.linkGreeting(a), t.linkDescriptors(), maxPassed)
	if err != nil {
		return err
	}
	if int(reply.Rank) != to.Rank {
		reply.discard()
		return fmt.Errorf("rank %d answered", reply.Rank)
	}
	return t.attachReceived(reply)
}

// maxCalls bounds the sockets that a burst of dials holds, and the descriptors in
// flight, which the kernel counts against the limit for all of a user's processes.
const maxCalls = 4

func (t *Transport) linkGreeting(listening address) greeting {
	return greeting{Token: listening.Token, Rank: uint32(t.config.Self.Rank), Size: uint64(len(t.own.region.bytes))}
}

func (t *Transport) linkDescriptors() []int { return []int{t.own.region.fd, t.doorbell[1]} }

// call sends a greeting and returns the answer, which holds want descriptors.
func call(ctx context.Context, a address, g greeting, fds []int, want int) (received, error) {
	var conn *socket.Conn
	err := whileBusy(ctx, func() (err error) {
		conn, err = socket.DialLocal(a.socket(), socket.Packets)
		return err
	})
	if errors.Is(err, unix.ECONNREFUSED) {
		return received{}, fmt.Errorf("it has ended, or is in another network namespace: %w", unix.ECONNREFUSED)
	}
	if err != nil {
		return received{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	pid, err := checkUser(conn)
	if err == nil {
		err = whileBusy(ctx, func() error { return conn.WritePacket(g.encode(), fds) })
	}
	if err != nil {
		return received{}, err
	}
	reply, err := receive(conn)
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case err != nil:
		err = fmt.Errorf("the peer did not answer: %w", err)
	case len(reply.fds) != want:
		err = fmt.Errorf("the peer passed %d descriptors, not %d", len(reply.fds), want)
	}
	if err != nil {
		reply.discard()
	}
	reply.pid = pid
	return reply, err
}

// whileBusy repeats f for a few seconds while it fails for lack of something
// that other calls hold: room in a backlog, or descriptors.
func whileBusy(ctx context.Context, f func() error) error {
	const longestPause = time.Second
	for pause := time.Millisecond; ; pause *= 2 {
		err := f()
		busy := errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ETOOMANYREFS) || errors.Is(err, unix.EMFILE)
		if !busy || pause > longestPause {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// attachReceived makes a link of a peer's mailbox and doorbell.
func (t *Transport) attachReceived(p received) error {
	defer p.discard()
	if len(p.fds) != maxPassed || p.Size != uint64(len(t.own.region.bytes)) || uint64(p.Rank) >= uint64(t.config.Size) {
		return errors.New("malformed greeting")
	}
	r, err := mapRegion(p.fds[0], int(p.Size))
	if err != nil {
		return err
	}
	doorbell := p.fds[1]
	p.fds = p.fds[:1]
	return t.attach(int(p.Rank), r, doorbell, p.pid)
}

// attach takes over r and doorbell.
func (t *Transport) attach(rank int, r *region, doorbell, pid int) error {
	l := &link{rank: rank, box: mailboxIn(r), doorbell: doorbell, pid: pid}
	l.inbox = l.box.inbox()
	installed := false
	accepted := t.engine.Attach(t, procid.ID{Job: t.config.Self.Job, Rank: rank}, func(int) {
		installed = t.links.Get(rank) == nil
		if installed {
			t.links.Set(rank, l)
			t.linked = append(t.linked, l)
		}
	})
	var err error
	if !installed {
		err = t.release(l)
	}
	if !accepted {
		return errors.Join(errors.New("the rank takes no more links"), err)
	}
	return err
}
