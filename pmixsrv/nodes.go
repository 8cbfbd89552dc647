package pmixsrv

import (
	"errors"
	"net"
	"os"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const (
	// endingsDelay batches endings. When a job ends well, most servers are gone before it has passed.
	endingsDelay = 50 * time.Millisecond
	// unreachableGrace is a node's time to leave or to be lost, before another's complaint counts.
	unreachableGrace = 2 * time.Second
	maxInherited     = 64 << 20 // bytes of data that the head keeps for nodes that have left
)

// node is the head's view of one server.
type node struct {
	index int
	name  string
	slots int
	live  int // ranks that are not known to be gone

	link     *link // nil until it joins
	active   bool
	endpoint string
	left     bool
	trouble  error // why it is lost, or cannot join
	data     []*wire.RankData
	watchers []func() // run when it becomes active or leaves
}

func hostName() string {
	name, _ := os.Hostname()
	return name
}

func (h *Head) nodeOf(peer hello.Hello) *node {
	if peer.Role != hello.Server || peer.Job != h.cfg.Job.Name || peer.Index < 0 || peer.Index >= len(h.nodes) {
		return nil
	}
	return h.nodes[peer.Index]
}

// keyFor makes the token worthless for a node that has joined, since Slurm may log it.
func (h *Head) keyFor(peer hello.Hello) hello.Key {
	h.mu.Lock()
	defer h.mu.Unlock()
	if n := h.nodeOf(peer); n != nil && n.link == nil {
		return joinKey(h.cfg.Token)
	}
	return hello.NewKey()
}

func (h *Head) refused(from net.Addr, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	mismatch, proved := errors.AsType[*hello.MismatchError](err)
	if !proved || h.nodeOf(mismatch.Remote) == nil {
		h.log.printf(debug2, "dropped a connection from %v: %v", from, err)
		return
	}
	n := h.nodeOf(mismatch.Remote)
	again := n.trouble != nil // which means that one of its ranks has called init
	if n.trouble = mismatch; h.active {
		h.raiseNodeTrouble(n)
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
	h.welcome(n, newLink(conn))
	h.mu.Unlock()
	h.hear(n)
}

// hear runs for as long as a node's link lasts.
func (h *Head) hear(n *node) {
	err := n.link.serve(&h.mu, func(m *wire.Message, reply func(*wire.Reply)) { h.fromNode(n, m, reply) })
	defer h.mu.Unlock()
	if !n.left && n.live == 0 {
		h.onLeave(n, &wire.Leave{})
	}
	if !n.left {
		n.trouble = err
		if h.depart(); h.active {
			h.raiseNodeTrouble(n)
		}
	}
	n.link.failCalls()
}

func (h *Head) welcome(n *node, l *link) {
	n.link = l
	w := &wire.Welcome{StepKey: h.stepKey[:], NodeNames: h.nodeNames, Nodes: uint32(len(h.nodes)), Universe: uint32(h.universe)}
	for _, j := range h.jobs {
		w.Jobs = append(w.Jobs, j.def)
	}
	l.send(&wire.Message{Body: &wire.Message_Welcome{Welcome: w}})
	if h.decided {
		l.send(h.termination)
	}
	if h.joined++; h.joined == len(h.nodes) {
		h.log.printf(debug, "all %d nodes joined after %v", h.joined, since(h.began))
	}
}

// awaitJoins counts in ticks, like a server, in case this process is suspended with the job.
func (h *Head) awaitJoins(left time.Duration) {
	switch {
	case h.joined == len(h.nodes) || h.closed:
	case left > 0:
		after(&h.mu, tick, func() { h.awaitJoins(left - tick) })
	default:
		absent := slices.DeleteFunc(slices.Clone(h.nodes), func(n *node) bool { return n.link != nil })
		h.raise(&wire.Fault{Kind: wire.Fault_NODE_LOST, Text: neverJoinedText(h.describeNodes(absent), h.settings.PeerTimeout), ExitCode: 1})
	}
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
			h.raise(f)
		}
	case *wire.Message_Signalled:
		h.signalled = append(h.signalled, body.Signalled.Signal)
	case *wire.Message_Leave:
		h.onLeave(n, body.Leave)
		h.afterVerdict(func() { reply(&wire.Reply{}) })
	case *wire.Message_Locate:
		h.locate(int(body.Locate.Node), reply)
	case *wire.Message_Fetch:
		h.fetchInherited(body.Fetch, reply)
	case *wire.Message_Unreachable:
		h.onUnreachable(n, body.Unreachable)
	case *wire.Message_SlowFence:
		h.onSlowFence(body.SlowFence)
	case *wire.Message_Publish:
		reply(h.names.publish(body.Publish))
	case *wire.Message_Lookup:
		h.lookup(body.Lookup, reply)
	case *wire.Message_Unpublish:
		reply(h.names.unpublish(body.Unpublish))
	case *wire.Message_Spawn:
		if h.hasRank(body.Spawn.Parent) {
			h.spawn(body.Spawn, reply)
		}
	case *wire.Message_Event:
		h.onEvent(body.Event)
	case *wire.Message_Service:
		if serve := h.services[body.Service.Topic]; serve != nil {
			serve(body.Service.Payload, reply)
		} else {
			reply(unknownRequest())
		}
	case *wire.Message_Note:
		if allowed, _ := h.notes.take(time.Now()); allowed && !h.decided {
			h.report("gompi: " + body.Note.Text)
		}
		reply(&wire.Reply{})
	default:
		reply(unknownRequest())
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
	for _, old := range append(h.history.messages(), h.events...) {
		n.link.send(old)
	}
	n.wake()
}

func (h *Head) onEnding(e *wire.Ending) {
	if !h.hasRanks(e.Job, e.Ranks) {
		return
	}
	if h.weigh(e); e.How == wire.Ending_FINALIZED {
		return // the rank may run another program, so it holds up nobody yet
	}
	for _, rank := range parseRanks(e.Ranks) {
		h.jobs[e.Job].retire(h, rank)
	}
	if h.news.empty() {
		after(&h.mu, endingsDelay, func() {
			for _, m := range h.news.messages() {
				h.tellActive(m)
				h.history.addEnding(m.GetEnding())
			}
			h.news = digest{}
		})
	}
	h.news.addEnding(e)
}

func (h *Head) onLeave(n *node, m *wire.Leave) {
	if n.left {
		return
	}
	n.left = true
	for _, data := range m.Data {
		if h.inherited += len(data.Values); h.inherited <= maxInherited {
			n.data = append(n.data, data)
		}
	}
	h.depart()
	n.wake()
}

func (h *Head) depart() {
	if h.departed++; h.departed == len(h.nodes) {
		close(h.quiet)
	}
}

func (h *Head) locate(index int, reply func(*wire.Reply)) {
	switch {
	case index < 0 || index >= len(h.nodes) || h.nodes[index].left:
		reply(refusal(pmix.StatusNotFound, "that node has left"))
	case h.nodes[index].active:
		reply(&wire.Reply{Text: h.nodes[index].endpoint})
	default:
		h.nodes[index].watchers = append(h.nodes[index].watchers, func() { h.locate(index, reply) })
	}
}

// fetchInherited answers once the owner has left. If it is lost instead, the job ends.
func (h *Head) fetchInherited(f *wire.Fetch, reply func(*wire.Reply)) {
	if !h.hasRank(f.Proc) {
		reply(refusal(pmix.StatusNotFound, "there is no such rank"))
	} else if n := h.nodes[h.jobs[f.Proc.Job].ranks.NodeOf(int(f.Proc.Rank))]; n.left {
		reply(&wire.Reply{Data: n.data})
	} else {
		n.watchers = append(n.watchers, func() { h.fetchInherited(f, reply) })
	}
}

func (h *Head) onUnreachable(from *node, m *wire.Unreachable) {
	if uint64(m.Node) >= uint64(len(h.nodes)) || h.nodes[m.Node].left {
		return
	}
	to := h.nodes[m.Node]
	after(&h.mu, unreachableGrace, func() {
		if !to.left && !from.left && to.trouble == nil && from.trouble == nil {
			h.raise(&wire.Fault{Kind: wire.Fault_NODE_LOST, Text: unreachableText(from.name, to.name, m.Cause), ExitCode: 1})
		}
	})
}

// present lists the nodes that have joined and are still there.
func (h *Head) present() []*node {
	return slices.DeleteFunc(slices.Clone(h.nodes), func(n *node) bool { return n.link == nil || n.link.lost || n.left })
}

func (h *Head) tellActive(m *wire.Message) {
	frame, err := wire.Encode(m)
	for _, n := range h.nodes {
		if n.active && !n.left {
			n.link.sendFrame(frame, err)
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
		after(&h.mu, limit, finish)
	}
	for _, n := range nodes {
		n.link.call(m, func(r *wire.Reply) {
			if done == nil {
				return
			}
			if replies[n] = r; len(replies) == len(nodes) {
				finish()
			}
		})
	}
}
