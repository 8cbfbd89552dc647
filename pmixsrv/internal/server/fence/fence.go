// Package fence is one node's part in the step's fences, which also serve connect, groups and
// PMI's barrier.
//
// A fence runs over a tree of just the nodes that hold its members, so it never needs a server
// that may have left. A node that has all its own members (Enter) and all its children
// (ChildArrived) arrives at its parent. The lowest node is the root, and its release returns the
// same way (Release), or down a binary tree if it is long. A member that has ended without entering
// blocks the fence for good (Ended). The files in testdata hold examples.
//
// A [Table] does no I/O and starts no goroutine. It acts through its [Host], and its waits
// advance only by Tick. It does not store data, find other nodes or decide what is a fault.
package fence

import (
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const (
	// In a larger fence the members' data does not travel with it, but is fetched on demand.
	// Rank 0's still does: after a fence, every rank of Open MPI reads it.
	maxCollectedRanks = 2048
	maxCollectedBytes = 4 << 20
	// PMI has no other way, and its pairs must fit in one message.
	maxPairBytes = wire.MaxMessage / 2
	// From this size on, sending the pairs to 16 children takes longer than opening the binary tree's links.
	minBinaryBytes = 512 << 10
)

// Host is the server around a Table.
type Host interface {
	Now() time.Time
	SendArrive(parent int, m *wire.Fence)
	// SendRelease calls sent once m is on its way to each child that is still there, perhaps before it returns.
	SendRelease(children []int, m *wire.Fence, sent func())
	// Completed takes what a fence has gathered, before any rank is answered.
	Completed(f Summary, result *wire.Fence)
	// HeldUp says, at each tick, that a rank waits for culprits that have ended.
	// It returns the rank's answer, or nil to leave it waiting.
	HeldUp(waiter Rank, e *report.Ending, culprits []int) error
	// Slow says that a fence has reached one of the Config's limits.
	Slow(*wire.SlowFence)
	// TooManyPairs says that a fence cannot complete, because its pairs fit in no message.
	TooManyPairs()
}

// Config places a Table in its step.
type Config struct {
	Node, Nodes             int
	ReportAfter, AbortAfter time.Duration // 0 for never
	ContextBase             uint64        // added to each context id
}

// Rank names a rank of any job.
type Rank struct {
	Job    uint32
	Number int
}

// Entry is one rank's request to enter a fence.
type Entry struct {
	Kind    string // such as "fence"; fences of different kinds never meet
	Members Members
	Data    *wire.RankData // to be collected, or nil
	Pairs   wire.Pairs
	Timeout time.Duration // 0 for none
	Done    func(Result, error)
}

// Result is what every member of a fence learns.
type Result struct {
	ContextID uint64     // unique in the step
	Depth     int        // of the tree
	Pairs     wire.Pairs // of all the members
}

// Summary describes a fence that has completed.
type Summary struct {
	Kind    string
	Members Members
	Took    time.Duration // on this node
}

// Table holds the fences that are open on one node. It is not safe for concurrent use.
type Table struct {
	cfg      Config
	host     Host
	open     map[wire.FenceKey]*fence
	entered  map[Rank]map[uint64]uint32 // how many fences of each signature
	endings  []*report.Ending
	contexts uint64
}

type fence struct {
	key                  wire.FenceKey
	gathered             *wire.Fence
	pairs                []wire.Pairs // from each rank and child
	dataBytes, pairBytes int
	children             []int // the nodes that have arrived

	// These are known once a local rank has entered.
	kind         string
	members      Members
	began        time.Time
	waited       time.Duration
	waiters      []*waiter
	wantRanks    int
	wantChildren int
	parent       int // -1 at the root
	endingsSeen  int
	blockers     []blocker
}

// blocker is an ending that keeps some members from ever entering.
type blocker struct {
	ending   *report.Ending
	culprits []int
}

type waiter struct {
	rank     Rank
	deadline time.Duration // in terms of fence.waited; 0 for none
	done     func(Result, error)
}

func (w *waiter) waits() bool { return w.done != nil }

// answer ends the rank's wait. It still counts as having entered.
func (w *waiter) answer(result Result, err error) {
	if done := w.done; done != nil {
		w.done = nil
		done(result, err)
	}
}

// NewTable returns a table with no fence.
func NewTable(cfg Config, host Host) *Table {
	return &Table{cfg: cfg, host: host, open: map[wire.FenceKey]*fence{}, entered: map[Rank]map[uint64]uint32{}}
}

// Enter takes a local rank's request. It is answered once, perhaps before Enter returns.
func (t *Table) Enter(rank Rank, e Entry) {
	if !e.Members.has(rank.Job, rank.Number) {
		e.Done(Result{}, wire.Refuse(pmix.StatusBadParameter, "the caller is not a member of its own %s", e.Kind))
		return
	}
	f := t.fenceWith(t.countEntry(rank, e.Members.signature(e.Kind)))
	if f.members == nil {
		t.place(f, e)
	}
	w := &waiter{rank: rank, done: e.Done}
	if e.Timeout > 0 {
		w.deadline = f.waited + e.Timeout
	}
	f.waiters = append(f.waiters, w)
	if e.Data != nil && (e.Members.Size() <= maxCollectedRanks || rank.Number == 0) {
		f.gather([]*wire.RankData{e.Data}, nil)
	}
	f.gather(nil, e.Pairs)
	t.checkEndings(f)
	if len(f.blockers) == 0 {
		t.advance(f)
	}
}

// ChildArrived takes the arrival of a node below this one, which may come before any local rank's.
func (t *Table) ChildArrived(child int, m *wire.Fence) {
	f := t.fenceWith(m.Id.Key())
	f.children = append(f.children, child)
	f.gather(m.Data, m.EncodedPairs())
	f.gathered.Depth = max(f.gathered.Depth, m.Depth+1)
	f.gathered.Binary = f.gathered.Binary && m.Binary
	t.advance(f)
}

// advance passes on a fence that lacks nothing from this node or below.
func (t *Table) advance(f *fence) {
	if f.members == nil || len(f.waiters) != f.wantRanks || len(f.children) != f.wantChildren {
		return
	}
	if f.pairBytes > maxPairBytes {
		t.host.TooManyPairs()
		return
	}
	f.gathered.SetEncodedPairs(slices.Concat(f.pairs...))
	if f.parent >= 0 {
		t.host.SendArrive(f.parent, f.gathered)
		return
	}
	t.contexts++
	f.gathered.ContextId = t.cfg.ContextBase + t.contexts*uint64(t.cfg.Nodes) + uint64(t.cfg.Node)
	f.gathered.Binary = f.gathered.Binary && f.pairBytes >= minBinaryBytes
	t.Release(f.gathered)
}

// Release completes a fence with the root's result.
func (t *Table) Release(result *wire.Fence) {
	f := t.open[result.Id.Key()]
	if f == nil || f.members == nil {
		return
	}
	children := f.children
	if result.Binary {
		children = f.members.nodes().children(t.cfg.Node, 2)
	}
	if len(children) == 0 {
		t.complete(f, result)
		return
	}
	// Ranks that were answered first could exit, and their server with them, before a new link is open.
	t.host.SendRelease(children, result, func() { t.complete(f, result) })
}

// complete closes a fence. Until then it can time out and be reported, since a stopped server accepts no link.
func (t *Table) complete(f *fence, result *wire.Fence) {
	delete(t.open, f.key)
	t.host.Completed(Summary{Kind: f.kind, Members: f.members, Took: t.host.Now().Sub(f.began)}, result)
	for _, w := range f.waiters {
		w.answer(Result{ContextID: result.ContextId, Depth: int(result.Depth), Pairs: result.EncodedPairs()}, nil)
	}
}

// countEntry names the fence that a rank enters now.
func (t *Table) countEntry(rank Rank, signature uint64) wire.FenceKey {
	if t.entered[rank] == nil {
		t.entered[rank] = map[uint64]uint32{}
	}
	key := wire.FenceKey{Signature: signature, Sequence: t.entered[rank][signature]}
	t.entered[rank][signature]++
	return key
}

func (t *Table) fenceWith(key wire.FenceKey) *fence {
	if t.open[key] == nil {
		t.open[key] = &fence{key: key, gathered: &wire.Fence{Id: key.ID(), Binary: true}}
	}
	return t.open[key]
}

// place finds this node's place in the fence's tree.
func (t *Table) place(f *fence, e Entry) {
	f.kind, f.members = e.Kind, e.Members
	f.began = t.host.Now()
	f.wantRanks = e.Members.localSize()
	nodes := e.Members.nodes()
	index := nodes.below(t.cfg.Node)
	f.wantChildren = nodes.numChildren(index, wire.Radix)
	f.parent = -1
	if index > 0 {
		f.parent = nodes.at(wire.Parent(index))
	}
}

func (f *fence) gather(data []*wire.RankData, pairs wire.Pairs) {
	for _, d := range data {
		f.dataBytes += len(d.Values)
		if f.dataBytes <= maxCollectedBytes {
			f.gathered.Data = append(f.gathered.Data, d)
		}
	}
	if len(pairs) > 0 {
		f.pairBytes += len(pairs)
		f.pairs = append(f.pairs, pairs)
	}
}
