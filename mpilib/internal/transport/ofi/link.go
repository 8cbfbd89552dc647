//go:build linux && cgo

package ofi

import (
	"fmt"

	"github.com/gompi-hpc/gompi/internal/net/libfabric"
)

// link is this rank's side of a pair.
type link struct {
	peer     int
	welcomed bool // host, address and token are known
	host     string
	address  libfabric.Address
	token    uint64
	failure  error

	sent, received uint32            // messages
	partial        int               // how much of the engine's current frame has been sent
	arrived        int               // how much of the peer's has come
	whole          []byte            // those bytes, unless it is Data
	early          map[uint32][]byte // by sequence
	buffers        int               // of sends that have not completed

	// What the peer has said over TCP about the frames sent to it.
	tried      bool // Send has been called
	asking     bool
	reported   uint32
	hadPieces  bool // at the last report
	pieceEnded bool // since then
	standstill int  // reports in a row that have shown no more

	linkTransfers
	linkGuard
}

func (l *link) usable() bool { return l.welcomed && l.failure == nil }

// unconfirmed reports whether the peer may lack a frame. One that is refused counts only
// as the first, since providers refuse frames while they connect.
func (l *link) unconfirmed() bool {
	return l.usable() && l.tried && (l.reported != l.sent || l.sent == 0)
}

// mayBeStuck is unconfirmed, or has a transfer with the provider.
func (l *link) mayBeStuck() bool { return l.unconfirmed() || l.usable() && l.pieces > 0 }

// fail has Poll report the link as lost.
func (t *Transport) fail(l *link, cause error) {
	if l.failure != nil {
		return
	}
	l.failure = cause
	t.guards[l.peer] = guardSet
	if !l.welcomed {
		t.unwelcomed--
	}
	t.failed = append(t.failed, l)
}

// reportFailures first takes in the frames that came before them.
func (t *Transport) reportFailures() {
	const rounds, quietRounds = 1024, 24 // live peers could keep the loop going
	for round, quiet := 0, 0; round < rounds && quiet < quietRounds; round++ {
		if quiet++; t.pollFabric() {
			quiet = 0
		}
	}
	for len(t.failed) > 0 {
		l := t.failed[0]
		t.failed = t.failed[1:]
		t.lose(l)
	}
}

func (t *Transport) lose(l *link) {
	l.early, l.whole = nil, nil
	t.tell(l, kindBroken, 0, []byte(l.failure.Error()))
	if !t.stopping {
		t.engine.Lost(l.peer, l.failure) // which may call Disconnect, and that must find the link
	}
	t.links.Set(l.peer, nil)
	t.linked--
	t.abandonTransfers(l)
}

// reviews is how many reports in a row, within GOMPI_PEER_TIMEOUT, must show that no frame gets through.
const reviews = 4

// FindDead implements [transport.Prober]. A fabric that does not reach a peer gives no error, so
// it asks over TCP what has arrived. Only a peer that runs answers, so one that is stopped never times out.
func (t *Transport) FindDead() {
	if t.endpoint == nil {
		return
	}
	t.controlDue = true
	t.relieveStarvation()
	now := t.now()
	if now-t.reviewed < t.config.Settings.PeerTimeout/reviews {
		return
	}
	t.reviewed = now
	t.ask((*link).mayBeStuck)
}

// ask sends a query on each link that is in doubt, and reports whether there is one.
func (t *Transport) ask(inDoubt func(*link) bool) (found bool) {
	for l := range t.links.Values() {
		if !inDoubt(l) {
			continue
		}
		found = true
		if !l.asking {
			l.asking = t.tell(l, kindQuery, 0, nil)
		}
	}
	return found
}

// hasMoved compares a report with the last.
func (l *link) hasMoved(received uint32) bool {
	switch {
	case l.pieceEnded:
		return true
	case l.pieces > 0: // frames that get through beside a transfer do not show that it moves
		return !l.hadPieces
	}
	return received != l.reported
}

func (t *Transport) onReport(l *link, received uint32) {
	l.asking = false
	moved := l.hasMoved(received)
	l.reported = received
	l.pieceEnded, l.hadPieces = false, l.pieces > 0
	if moved {
		l.standstill = 0
		return
	}
	l.standstill++
	if l.standstill >= reviews && !t.stopping {
		provider := t.endpoint.Choice.Provider
		t.fail(l, fmt.Errorf("it answers over TCP, but nothing has reached it over libfabric's provider %s on %s for %v (GOMPI_PEER_TIMEOUT)",
			provider.Name, provider.Domain, t.config.Settings.PeerTimeout))
	}
}
