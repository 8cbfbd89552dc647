package coll

import (
	"bytes"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

var errClosed = engine.Errorf(engine.ErrClosed, "the communicator is closed")

func errOverlap(running Kind) error {
	return engine.Errorf(engine.ErrInvalid,
		"%v is still running on this communicator; wait for it, or give each goroutine its own with Dup", running)
}

func errCancelled(name string, cause error) error {
	return engine.Errorf(engine.ErrRevoked, "%w in the middle of %s, which revokes the communicator", cause, name)
}

func errBlockLength(sender, receiver, sent, expected, elem int) error {
	unit := "elements"
	if sent%elem != 0 {
		unit, elem = "bytes", 1
	}
	return engine.Errorf(engine.ErrMismatch, "ranks disagree on a length: rank %d sends %d %s, but rank %d expects %d from it",
		sender, sent/elem, unit, receiver, expected/elem)
}

func errBlockType(sender, receiver int, sent, expected engine.Type) error {
	return engine.Errorf(engine.ErrMismatch, "ranks disagree on an element type: rank %d sends %v, but rank %d expects %v from it",
		sender, sent, receiver, expected)
}

func (l *Lane) errDisagreement(d *disagreement) error {
	a, b := l.describeRank(d.sides[0]), l.describeRank(d.sides[1])
	if d.call == 0 {
		return engine.Errorf(engine.ErrMismatch,
			"ranks disagree on an earlier collective on %s: %s and %s have not made the same calls; all ranks must",
			l.describeComm(), a, b)
	}
	return engine.Errorf(engine.ErrMismatch, "ranks disagree on %scollective %d on %s: %s called %s, but %s called %s",
		difference(d.calls[0], d.calls[1]), d.call, l.describeComm(), a, d.calls[0].describe(), b, d.calls[1].describe())
}

func (l *Lane) describeComm() string {
	switch {
	case l.title != "":
		return fmt.Sprintf("communicator %q", l.title)
	case l.comm.ID() == engine.WorldID:
		return "the world communicator"
	}
	return fmt.Sprintf("a communicator of %d ranks", l.all.size)
}

func (l *Lane) describeRank(r *report) string {
	peer := l.comm.Peer(int(r.Rank))
	id := l.e.Identity(peer)
	text := fmt.Sprintf("rank %d", id.Rank)
	if l.spansJobs {
		text += " of job " + id.Job
	}
	if host := bytes.TrimRight(r.Host[:], "\x00"); len(host) > 0 {
		text += " on " + string(host)
	}
	if id.Rank != int(r.Rank) {
		text += fmt.Sprintf(" (its rank %d)", r.Rank)
	}
	return text
}

func difference(a, b Signature) string {
	switch {
	case a.Kind != b.Kind:
		return ""
	case a.Root != b.Root:
		return "the root of "
	case a.Type != b.Type:
		return "the element type of "
	case a.Op != b.Op:
		return "the operator of "
	case a.Count != b.Count:
		return "the length of "
	}
	return "the counts of "
}

// describe gives a call as in "Reduce of 4 float64 with Sum and root 0".
func (s Signature) describe() string {
	text, joint := s.Kind.String(), " with"
	switch {
	case s.Type == engine.Type{}:
	case s.Kind == Gatherv || s.Kind == Scatterv || s.Kind == Alltoallv || s.Kind == AppendAllgather || s.Kind == BcastAcross:
		text += fmt.Sprintf(" of %v", s.Type)
	default:
		text += fmt.Sprintf(" of %d %v", s.Count, s.Type)
	}
	switch s.Kind {
	case Gather, Scatter, Allgather, Alltoall, ReduceScatter:
		text += " a rank"
	case Allgatherv, ReduceScatterv:
		text += fmt.Sprintf(" in all (counts hash to %04x)", uint16(s.Detail))
	}
	if s.Op != reduce.None {
		text, joint = fmt.Sprintf("%s with %v", text, s.Op), " and"
	}
	switch s.Kind {
	case Bcast, Reduce, Gather, Gatherv, Scatter, Scatterv, BcastBuffer, ReduceBuffer, GatherBuffers, ScatterBuffers:
		text += fmt.Sprintf("%s root %d", joint, s.Root)
	}
	return text
}
