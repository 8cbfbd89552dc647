package head

import (
	"errors"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// node is the head's view of one server.
type node struct {
	index int
	name  string
	live  int  // ranks that are not known to be gone
	ended bool // it has refused a spawned job, since it has no ranks left

	link     *link.Link // nil until it joins
	active   bool
	endpoint string
	left     bool
	leaving  bool  // it has left, and waits for the verdict
	killed   bool  // it hung up during that wait
	failure  error // why it is lost, or cannot join
	data     []*wire.RankData
	watchers []func() // run when it becomes active or leaves
}

func hostName() string {
	name, _ := os.Hostname()
	return name
}

func (h *Head) nodeOf(peer hello.Hello) *node {
	if peer.Role != hello.Server || peer.Job != h.cfg.Job.Name || peer.Rank < 0 || peer.Rank >= len(h.nodes) {
		return nil
	}
	return h.nodes[peer.Rank]
}

// keyFor makes the token worthless for a node that has joined, since Slurm may log it.
func (h *Head) keyFor(peer hello.Hello) hello.Key {
	h.mu.Lock()
	defer h.mu.Unlock()
	if n := h.nodeOf(peer); n != nil && n.link == nil {
		return link.JoinKey(h.cfg.Token)
	}
	return hello.NewKey()
}

func (h *Head) refused(from net.Addr, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	mismatch, proved := errors.AsType[*hello.MismatchError](err)
	if !proved || h.nodeOf(mismatch.Remote) == nil {
		h.log.Printf(steplog.Debug2, "dropped a connection from %v: %v", from, err)
		return
	}
	n := h.nodeOf(mismatch.Remote)
	again := n.failure != nil // a server dials again only when one of its ranks has called init
	n.failure = mismatch
	if h.active {
		h.raiseNodeFailure(n)
	} else if again {
		h.activate()
	}
}

func (h *Head) serveNode(conn net.Conn, peer hello.Hello) {
	h.mu.Lock()
	n := h.nodeOf(peer)
	if n == nil || n.link != nil || h.closed {
		h.mu.Unlock()
		_ = conn.Close()
		return
	}
	h.welcome(n, link.New(conn))
	h.mu.Unlock()
	h.serveLink(n)
}

// serveLink runs for as long as a node's link lasts.
func (h *Head) serveLink(n *node) {
	handle := func(m *wire.Message, reply func(*wire.Reply)) { h.fromNode(n, m, reply) }
	n.link.Serve(&h.mu, handle, func(err error) { h.onLinkLost(n, err) })
}

func (h *Head) onLinkLost(n *node, err error) {
	n.killed = n.leaving && socket.HungUp(err)
	if !n.left && n.live == 0 {
		h.onLeave(n, &wire.Leave{})
	}
	if !n.left {
		n.failure = err
		h.countGone()
		if h.active {
			h.raiseNodeFailure(n)
		}
	}
}

func (h *Head) welcome(n *node, l *link.Link) {
	n.link = l
	w := &wire.Welcome{StepKey: h.stepKey[:], NodeNames: h.nodeNames, Nodes: uint32(len(h.nodes)), Universe: uint32(h.universe)}
	for _, j := range h.jobs {
		w.Jobs = append(w.Jobs, j.def)
	}
	l.Send(&wire.Message{Body: &wire.Message_Welcome{Welcome: w}})
	if h.termination != nil {
		l.Send(h.termination)
	}
	h.joined++
	h.summarizer.handOver()
	if h.joined == len(h.nodes) {
		h.log.Printf(steplog.Debug, "all %d nodes joined after %v", h.joined, steplog.Since(h.began))
	}
}

func (h *Head) blameAbsent() {
	absent := slices.DeleteFunc(slices.Clone(h.nodes), func(n *node) bool { return n.link != nil })
	h.judge.Fault(&wire.Fault{Kind: wire.Fault_NODE_LOST, Text: neverJoinedText(h.describeNodes(absent), h.settings.PeerTimeout), ExitCode: 1})
}

func (h *Head) fromNode(n *node, m *wire.Message, reply func(*wire.Reply)) {
	switch body := m.Body.(type) {
	case *wire.Message_Active:
		h.onActive(n, body.Active)
	case *wire.Message_Library:
		h.checkLibrary(body.Library)
	case *wire.Message_Ending:
		h.onEnding(body.Ending)
	case *wire.Message_Fault:
		if f := body.Fault; h.hasRanks(f.Job, f.Ranks) && h.hasRanks(f.WaitersJob, f.Waiters) {
			h.onFault(f)
		}
	case *wire.Message_Signalled:
		h.hadSigterm = h.hadSigterm || syscall.Signal(body.Signalled.Signal) == syscall.SIGTERM
		h.judge.Signalled(body.Signalled.Signal)
	case *wire.Message_Leave:
		h.onLeave(n, body.Leave)
		n.leaving = m.Id != 0
		h.judge.AfterVerdict(func() {
			n.leaving = false
			reply(&wire.Reply{})
		})
	case *wire.Message_Locate:
		h.locate(int(body.Locate.Node), reply)
	case *wire.Message_Fetch:
		h.fetchKept(body.Fetch, reply)
	case *wire.Message_Unreachable:
		h.onUnreachable(n, body.Unreachable)
	case *wire.Message_SlowFence:
		h.onSlowFence(body.SlowFence)
	case *wire.Message_Stalled:
		h.onStalled(n, body.Stalled)
	case *wire.Message_Publish:
		reply(h.names.publish(body.Publish))
	case *wire.Message_Lookup:
		h.lookup(body.Lookup, reply)
	case *wire.Message_Unpublish:
		reply(h.names.unpublish(body.Unpublish))
	case *wire.Message_Spawn:
		if h.hasRank(body.Spawn.Parent) {
			go func() {
				outcome := h.spawn(body.Spawn)
				h.mu.Do(func() { reply(outcome) })
			}()
		}
	case *wire.Message_Event:
		h.onEvent(body.Event)
	case *wire.Message_Service:
		if serve := h.services[body.Service.Topic]; serve != nil {
			serve(body.Service.Payload, reply)
		} else {
			reply(wire.UnknownRequest())
		}
	case *wire.Message_Note:
		h.onNote(body.Note)
		reply(&wire.Reply{})
	default:
		reply(wire.UnknownRequest())
	}
}

func (n *node) wake() {
	watchers := n.watchers
	n.watchers = nil
	for _, watch := range watchers {
		watch()
	}
}

func (h *Head) onActive(n *node, m *wire.Active) {
	n.active, n.endpoint = true, m.Endpoint
	h.activate()
	for _, old := range h.oldEndings.Messages(time.Now()) {
		n.link.Send(old)
	}
	for _, old := range h.events {
		n.link.Send(&wire.Message{Body: &wire.Message_Event{Event: old}})
	}
	h.introduceNeighbours(n)
	n.wake()
}

// introduceNeighbours lets the servers find each other if the head is killed before them.
func (h *Head) introduceNeighbours(n *node) {
	for _, index := range wire.Neighbours(n.index, len(h.nodes)) {
		neighbour := h.nodes[index]
		if n.endpoint != "" && neighbour.active {
			n.link.Send(neighbour.announcement())
			neighbour.link.Send(n.announcement())
		}
	}
}

func (n *node) announcement() *wire.Message {
	return &wire.Message{Body: &wire.Message_Active{Active: &wire.Active{Node: uint32(n.index), Endpoint: n.endpoint}}}
}

func (h *Head) onEnding(e *wire.Ending) {
	if !h.hasRanks(e.Job, e.Ranks) {
		return
	}
	h.judge.Ending(e)
	if e.How == wire.Ending_FINALIZED {
		h.onFinalized(e)
		return // the rank may run another program, so it holds up nobody yet
	}
	for _, rank := range wire.ParseRanks(e.Ranks) {
		h.jobs[e.Job].freeSlot(h, rank)
	}
	if h.newEndings.Empty() {
		h.mu.After(grace.EndingBatch, func() {
			for _, m := range h.newEndings.Messages(time.Now()) {
				h.tellActive(m)
				h.oldEndings.AddEnding(m.GetEnding())
			}
			h.newEndings = report.Batch{}
		})
	}
	h.newEndings.AddEnding(e)
}

func (h *Head) onLeave(n *node, m *wire.Leave) {
	if n.left {
		return
	}
	n.left = true
	for _, data := range m.Data {
		h.keptBytes += len(data.Values)
		if h.keptBytes <= wire.MaxKeptData {
			n.data = append(n.data, data)
		}
	}
	h.countGone()
	n.wake()
}

func (h *Head) countGone() {
	h.goneNodes++
	if h.goneNodes == len(h.nodes) {
		h.noteAllGone()
	}
}

func (h *Head) locate(index int, reply func(*wire.Reply)) {
	switch {
	case index < 0 || index >= len(h.nodes) || h.nodes[index].left:
		reply(wire.Refusal(pmix.StatusNotFound, "that node has left"))
	case h.nodes[index].active:
		reply(&wire.Reply{Text: h.nodes[index].endpoint})
	default:
		h.nodes[index].watchers = append(h.nodes[index].watchers, func() { h.locate(index, reply) })
	}
}

// fetchKept answers once the owner has left. If it is lost instead, the job ends.
func (h *Head) fetchKept(f *wire.Fetch, reply func(*wire.Reply)) {
	if !h.hasRank(f.Proc) {
		reply(wire.Refusal(pmix.StatusNotFound, "there is no such rank"))
	} else if n := h.nodes[h.jobs[f.Proc.Job].ranks.NodeOf(int(f.Proc.Rank))]; n.left {
		reply(&wire.Reply{Data: n.data})
	} else {
		n.watchers = append(n.watchers, func() { h.fetchKept(f, reply) })
	}
}

func (h *Head) onUnreachable(from *node, m *wire.Unreachable) {
	if uint64(m.Node) >= uint64(len(h.nodes)) || h.nodes[m.Node].left {
		return
	}
	to := h.nodes[m.Node]
	h.mu.After(grace.Unreachable, func() {
		if !to.left && !from.left && to.failure == nil && from.failure == nil {
			h.judge.Fault(&wire.Fault{Kind: wire.Fault_NODE_LOST, Text: unreachableText(from.name, to.name, m.Cause), ExitCode: 1})
		}
	})
}

func (h *Head) joinedNodes() []*node {
	return slices.DeleteFunc(slices.Clone(h.nodes), func(n *node) bool { return n.link == nil })
}

// present lists the nodes that have joined and are still there.
func (h *Head) present() []*node {
	return slices.DeleteFunc(slices.Clone(h.nodes), func(n *node) bool { return n.link == nil || n.link.Lost() || n.left })
}

func (h *Head) tellActive(m *wire.Message) {
	frame, err := wire.Encode(m)
	for _, n := range h.nodes {
		if n.active && !n.left {
			n.link.SendFrame(frame, err)
		}
	}
}

// ask sends a request to nodes that have joined. It calls done when all have answered or are
// lost, or when the limit, if there is one, has passed.
func (h *Head) ask(nodes []*node, m *wire.Message, limit time.Duration, done func(map[*node]*wire.Reply)) {
	replies := map[*node]*wire.Reply{}
	finish := func() {
		if call := done; call != nil {
			done = nil
			call(replies)
		}
	}
	if len(nodes) == 0 {
		finish()
	} else if limit > 0 {
		h.mu.After(limit, finish)
	}
	for _, n := range nodes {
		n.link.Call(m, func(r *wire.Reply) {
			if done == nil {
				return
			}
			replies[n] = r
			if len(replies) == len(nodes) {
				finish()
			}
		})
	}
}
