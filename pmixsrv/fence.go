package pmixsrv

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// A fence runs over a tree of just the nodes that hold its members, so it never needs a server
// that may have left. Arrivals gather at the lowest node, and the release returns the same way.
const (
	treeRadix = 16
	// In a larger fence the members' data does not travel with it, but is fetched on demand.
	maxCollectedRanks = 2048
	maxCollectedBytes = 4 << 20
	// PMI has no other way, and its pairs must fit in one message.
	maxPairBytes = wire.MaxMessage / 2
)

// fenceID tells a rank's consecutive fences apart, which otherwise look alike.
type fenceID struct {
	signature uint64
	sequence  uint32
}

func (id fenceID) wire() *wire.FenceID {
	return &wire.FenceID{Signature: id.signature, Sequence: id.sequence}
}

func fenceIDOf(id *wire.FenceID) fenceID { return fenceID{id.GetSignature(), id.GetSequence()} }

// collective is one rank's request to enter a fence.
type collective struct {
	kind    string // such as "fence"; collectives of different kinds never meet
	members members
	collect bool
	timeout time.Duration
	done    func(contextID uint64, err error)
}

type fence struct {
	id                   fenceID
	gathered             *wire.Fence
	dataBytes, pairBytes int
	children             []*link // those that have arrived

	// These are known once a local rank has entered.
	kind         string
	members      members
	began        time.Time
	waited       time.Duration
	waiters      []*fenceWaiter
	wantRanks    int
	wantChildren int
	parent       int // -1 at the root
	endingsSeen  int
	dooms        []doom
}

// doom is an ending that keeps some members from ever entering.
type doom struct {
	ending   *ending
	culprits []int
}

type fenceWaiter struct {
	proc     *proc
	deadline time.Duration // in terms of fence.waited; 0 for none
	done     func(contextID uint64, err error)
}

func (w *fenceWaiter) waits() bool { return w.done != nil }

// answer ends the rank's wait. It still counts as having entered.
func (w *fenceWaiter) answer(contextID uint64, err error) {
	if done := w.done; done != nil {
		w.done = nil
		done(contextID, err)
	}
}

func (s *Server) fenceWith(id fenceID) *fence {
	if s.fences[id] == nil {
		s.fences[id] = &fence{id: id, gathered: &wire.Fence{Id: id.wire()}}
	}
	return s.fences[id]
}

func (p *proc) enter(c collective) {
	s := p.server
	if !c.members.has(p.job.id, p.rank) {
		c.done(0, refuse(pmix.StatusBadParameter, "the caller is not a member of its own %s", c.kind))
		return
	}
	signature := c.members.signature(c.kind)
	f := s.fenceWith(fenceID{signature, p.fenceCounts[signature]})
	p.fenceCounts[signature]++
	if f.members == nil {
		f.place(c, s.cfg.Node)
	}
	waiter := &fenceWaiter{proc: p, done: c.done}
	if c.timeout > 0 {
		waiter.deadline = f.waited + c.timeout
	}
	f.waiters = append(f.waiters, waiter)
	if c.collect && p.exported != nil && c.members.size() <= maxCollectedRanks {
		f.gather([]*wire.RankData{p.exported}, nil)
	}
	if c.kind == pmiBarrier {
		f.gather(nil, p.unshared)
		p.unshared = nil
	}
	s.startClock()
	if !s.checkFence(f) {
		s.advance(f)
	}
}

func (f *fence) place(c collective, node int) {
	f.kind, f.members, f.began, f.wantRanks = c.kind, c.members, time.Now(), c.members.localSize()
	nodes := c.members.nodes()
	index := nodes.below(node)
	f.wantChildren = min(max(nodes.size()-(index*treeRadix+1), 0), treeRadix)
	if f.parent = -1; index > 0 {
		f.parent = nodes.at((index - 1) / treeRadix)
	}
}

func (f *fence) gather(data []*wire.RankData, pairs []*wire.Pair) {
	for _, d := range data {
		if f.dataBytes += len(d.Values); f.dataBytes <= maxCollectedBytes {
			f.gathered.Data = append(f.gathered.Data, d)
		}
	}
	for _, pair := range pairs {
		f.pairBytes += proto.Size(pair)
	}
	f.gathered.Pairs = append(f.gathered.Pairs, pairs...)
}

func (s *Server) childArrived(child *link, m *wire.Fence) {
	f := s.fenceWith(fenceIDOf(m.Id))
	f.children = append(f.children, child)
	f.gather(m.Data, m.Pairs)
	f.gathered.Depth = max(f.gathered.Depth, m.Depth+1)
	s.advance(f)
}

func (s *Server) advance(f *fence) {
	switch {
	case f.members == nil || len(f.waiters) != f.wantRanks || len(f.children) != f.wantChildren:
	case f.pairBytes > maxPairBytes:
		s.raise(&wire.Fault{Text: tooManyPairsText, ExitCode: 1})
	case f.parent < 0:
		s.contexts++
		f.gathered.ContextId = s.contexts*uint64(s.nodes) + uint64(s.cfg.Node)
		s.release(f.gathered)
	default:
		s.withPeer(f.parent, func(parent *link) {
			if parent != nil { // or else its ranks have ended, which checkFence will hear of
				parent.send(&wire.Message{Body: &wire.Message_Arrive{Arrive: f.gathered}})
			}
		})
	}
}

func (s *Server) release(result *wire.Fence) {
	f := s.fences[fenceIDOf(result.Id)]
	if f == nil || f.members == nil {
		return
	}
	delete(s.fences, f.id)
	if len(f.children) > 0 {
		frame, err := wire.Encode(&wire.Message{Body: &wire.Message_Release{Release: result}})
		for _, child := range f.children {
			child.sendFrame(frame, err)
		}
	}
	for _, part := range f.members {
		// What a rank committed before the fence must be seen after it.
		part.job.epoch++
		clear(part.job.remote)
		for _, pair := range result.Pairs {
			part.job.pairs[string(pair.Key)] = string(pair.Value)
		}
	}
	s.remember(result.Data)
	s.fenceDepth = max(s.fenceDepth, int(result.Depth))
	at := debug2
	if s.fencesDone++; s.fencesDone == 1 {
		at = debug
	}
	s.log.printf(at, "%s %d of %d ranks done in %v, tree depth %d",
		f.kind, f.id.sequence+1, f.members.size(), since(f.began), result.Depth)
	for _, w := range f.waiters {
		w.answer(result.ContextId, nil)
	}
}

// checkFence reports whether a member has ended in a way that dooms the fence, and acts on it.
func (s *Server) checkFence(f *fence) (doomed bool) {
	for _, e := range s.endings[f.endingsSeen:] {
		if !e.dooms(f.id) {
			continue
		}
		culprits := slices.DeleteFunc(slices.Clone(e.list()), func(r int) bool { return !f.members.has(e.Job, r) })
		if len(culprits) > 0 {
			f.dooms = append(f.dooms, doom{e, culprits})
		}
	}
	f.endingsSeen = len(s.endings)
	for _, d := range f.dooms {
		for _, w := range f.waiters {
			if w.waits() && s.heldUp(w.proc, d.ending, d.culprits) {
				w.answer(0, refuse(pmix.StatusProcAborted, "%s", s.describeEnding(d.ending, d.culprits)))
			}
		}
	}
	return len(f.dooms) > 0
}

// opens tells a fence that starts something from one that may be finalize's, where
// it is normal to wait long for a rank that still computes. Go ranks fence only there.
func (f *fence) opens() bool {
	closing := f.kind == pmix.CmdDisconnect.String() || strings.HasPrefix(f.kind, groupDestruction)
	return f.id.sequence == 0 && !closing && !f.waiters[0].proc.isGo
}

// ageFence runs at each tick of the clock, and reports whether a rank still waits.
func (s *Server) ageFence(f *fence) bool {
	if !slices.ContainsFunc(f.waiters, (*fenceWaiter).waits) || s.checkFence(f) {
		return slices.ContainsFunc(f.waiters, (*fenceWaiter).waits)
	}
	f.waited += tick
	for _, w := range f.waiters {
		if w.deadline > 0 && f.waited >= w.deadline {
			w.answer(0, refuse(pmix.StatusTimeout, "the %s timed out", f.kind))
		}
	}
	reached := func(limit time.Duration) bool { return limit > 0 && f.waited >= limit && f.waited-tick < limit }
	if fatal := reached(s.settings.StallAbort); fatal || reached(s.settings.StallReport) {
		slow := &wire.SlowFence{Id: f.id.wire(), Members: f.members.wire(), Fatal: fatal, Opening: f.opens()}
		s.tellHead(&wire.Message{Body: &wire.Message_SlowFence{SlowFence: slow}})
	}
	return true
}
