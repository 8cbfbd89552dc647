//go:build linux && cgo

package ofi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// libfabric cannot cancel a transfer, and some providers never end one whose peer is gone.
const (
	// Once a peer is certain to have ended, nothing of its can arrive after this long.
	waitAfterEnd = time.Second
	// One that is only cut off might answer at any time. After this long the endpoint is closed, which ends the job.
	waitAfterLoss = 10 * time.Second

	// waitToClose is how long Shutdown gives peers to confirm their last frames.
	waitToClose = time.Second
)

var (
	errClosed       = errors.New("this rank has closed its libfabric endpoint")
	errDisconnected = errors.New("this rank has given up on it")
)

// abandonment is the state of a link that has been given up.
type abandonment struct {
	ended    bool // its peer is certain to have
	mayWrite bool // a region was open to its writes
	deadline time.Duration
}

func (l *link) usesMemory() bool { return l.pieces > 0 || l.mayWrite }

func (t *Transport) abandonedLink(peer int) *link {
	if i := slices.IndexFunc(t.abandoned, func(l *link) bool { return l.peer == peer }); i >= 0 {
		return t.abandoned[i]
	}
	return nil
}

// MayWrite implements [transport.RDMA]. A provider in software checks a key only as a write begins, and does
// not tell the target of its end. By the link's deadline the peer has ended, finished it, or closed its endpoint.
func (t *Transport) MayWrite(peer int) bool {
	if t.links.Get(peer) != nil {
		return t.endpoint != nil
	}
	l := t.abandonedLink(peer)
	return l != nil && l.mayWrite
}

// Disconnect implements [transport.RDMA].
func (t *Transport) Disconnect(peer int, ended bool) {
	l := t.links.Get(peer)
	if l != nil {
		t.fail(l, errDisconnected)
	} else {
		l = t.abandonedLink(peer)
	}
	if l != nil && ended && !l.ended {
		l.ended = true
		l.deadline = t.now() + waitAfterEnd
	}
}

// abandonTransfers ends those of a lost link that the provider does not have, and starts to wait for the rest.
func (t *Transport) abandonTransfers(l *link) {
	if !l.ended {
		l.deadline = t.now() + waitAfterLoss
	}
	l.mayWrite = len(t.windows) > 0
	if l.usesMemory() {
		t.abandoned = append(t.abandoned, l)
	}
	waiting := l.waiting
	l.waiting = nil
	for _, x := range waiting {
		x.rest, x.err = nil, cmp.Or(x.err, l.failure)
		if x.pieces == 0 {
			x.end()
		}
	}
}

// reviewAbandoned reports whether it has ended a wait.
func (t *Transport) reviewAbandoned() bool {
	t.abandoned = slices.DeleteFunc(t.abandoned, func(l *link) bool { return !l.usesMemory() })
	now := t.now()
	i := slices.IndexFunc(t.abandoned, func(l *link) bool { return now >= l.deadline })
	if i < 0 {
		return false
	}
	l := t.abandoned[i]
	t.abandoned = slices.Delete(t.abandoned, i, i+1)
	if l.pieces > 0 && !l.ended {
		t.giveUp(fmt.Errorf("lost rank %d on %s in mid-transfer (%w), and libfabric's provider %s does not give the buffer back",
			l.peer, l.host, l.failure, t.endpoint.Choice.Provider.Name))
		return true
	}
	t.endPostedTransfers(l, l.failure)
	return true
}

// endPostedTransfers ends those of one link, or of all if that is nil. Their contexts stay with the provider.
func (t *Transport) endPostedTransfers(l *link, cause error) {
	for _, op := range t.operations {
		if x := op.transfer; x != nil && (l == nil || x.link == l) {
			x.err = cmp.Or(x.err, x.link.failure, cause)
			x.end()
		}
	}
}

// giveUp ends the job, because this rank can no longer use the fabric.
func (t *Transport) giveUp(cause error) {
	if !t.stopping {
		go t.config.Fail(cause)
	}
	t.closeEndpoint(cause)
}

// closeEndpoint is the one sure way to take all memory back from the device.
func (t *Transport) closeEndpoint(cause error) {
	t.endpoint.Close()
	t.endpoint = nil
	t.abandoned = nil
	for r := range t.offers {
		r.Close()
	}
	for r := range t.windows {
		r.Close()
	}
	for l := range t.links.Values() {
		t.fail(l, cause)
		l.pieces = 0
	}
	t.endPostedTransfers(nil, cause)
}

// Shutdown implements [transport.RDMA]. Closing an endpoint drops what it has not sent,
// so it first waits until the peers have every frame.
func (t *Transport) Shutdown() {
	if t.armed {
		t.Disarm()
	}
	t.stopping = true
	t.Pace(false)
	for deadline := t.now() + waitToClose; t.endpoint != nil && t.ask((*link).unconfirmed) && t.now() < deadline; {
		t.controlDue = true
		if !t.Poll() {
			t.sleep(deadline - t.now())
		}
	}
	if t.endpoint != nil {
		t.closeEndpoint(errClosed)
	}
	for _, l := range t.failed {
		t.abandonTransfers(l)
	}
	t.failed = nil
	t.closeHeld()
}

func (t *Transport) sleep(limit time.Duration) {
	defer t.Disarm()
	if !t.Arm() {
		return
	}
	fds := []unix.PollFd{{Fd: int32(t.Descriptor()), Events: unix.POLLIN}, {Fd: int32(t.DeviceDescriptor()), Events: unix.POLLIN}}
	_, _ = unix.Poll(fds, int(max(limit, 0).Milliseconds())) // the caller polls, whatever has ended it
}
