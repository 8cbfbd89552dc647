package control

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/texts"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
	"github.com/gompi-hpc/gompi/pmixsrv"
)

// killTime is how long a killed job waits for a daemon that says nothing.
const killTime = 2 * time.Second

// A job is guarded by its controller's lock.
type job struct {
	c      *Controller
	id     uint64
	client *wire.Conn
	submit *wire.Submit

	head     *pmixsrv.Head // nil while the job waits
	relay    *relay        // likewise
	size     int
	ranks    map[*node][]int
	running  map[*node]bool // hosts that have not reported their exits
	untaken  map[*node]int  // Output messages that the client has not answered
	heard    map[*node]bool // hosts that sent something lately
	stopping int            // hosts that have not echoed SIGSTOP
	exits    exits
	timer    *time.Timer

	code      int // of a failure that the launcher saw itself
	killed    bool
	abandoned bool
	ended     bool
}

func newJob(c *Controller, id uint64, client *wire.Conn, submit *wire.Submit) *job {
	return &job{
		c: c, id: id, client: client, submit: submit,
		ranks: map[*node][]int{}, running: map[*node]bool{}, untaken: map[*node]int{}, heard: map[*node]bool{},
	}
}

// start hosts the job's head and sends each daemon its ranks.
func (j *job) start(pool []*node, placement place.Placement) error {
	layout := pmixsrv.Job{Name: "gompi.run." + strings.ToLower(rand.Text()[:10]), Label: "the job"}
	var nodes []*node
	for i, ranks := range placement.Ranks {
		if len(ranks) > 0 {
			nodes = append(nodes, pool[i])
			layout.Nodes, layout.Ranks = append(layout.Nodes, pool[i].Name), append(layout.Ranks, ranks)
			layout.Slots = append(layout.Slots, pool[i].MaxSlots)
		}
	}
	if slices.Contains(layout.Slots, 0) {
		layout.Slots = nil
	}
	if len(placement.Counts) > 1 {
		layout.AppSizes = placement.Counts
	}
	relay := newRelay(&j.c.mu, j.id, nodes)
	head, err := pmixsrv.NewRelayedHead(pmixsrv.HeadConfig{
		Job: layout, Environ: texts.Strings(j.submit.Environ), Log: zerolog.Nop(),
		Report: func(text string) { j.client.Send(wire.NewNotice(0, text)) },
		Kill:   func(int, bool) { go j.locked(j.kill) },
	})
	if err != nil {
		return err
	}
	j.head, j.relay = head, relay
	for i, count := range placement.Counts {
		j.submit.Programs[i].Count, j.submit.Programs[i].Hosts = int32(count), nil
		j.size += count
	}
	for i, n := range nodes {
		start := &wire.Start{
			Submit: j.submit, Name: layout.Name, Size: int32(j.size), Node: int32(i), NodeName: n.Name, Slots: int32(n.Slots),
		}
		if relay.joinsPeers() {
			start.RelayedNodes = int32(len(nodes))
		}
		for _, rank := range layout.Ranks[i] {
			start.Ranks = append(start.Ranks, int32(rank))
		}
		j.ranks[n], j.running[n] = layout.Ranks[i], true
		n.used += len(start.Ranks)
		n.conn.Send(&wire.Message{Job: j.id, Body: &wire.Message_Start{Start: start}})
	}
	head.ServeRelays(relay.headEnds()) // only now does each daemon know the job
	if limit := time.Duration(j.submit.TimeoutNanos); limit > 0 {
		j.after(limit, func() { j.fail(exitTimeout, timedOut(limit)) })
	}
	return nil
}

func (j *job) locked(f func()) {
	j.c.mu.Lock()
	defer j.c.mu.Unlock()
	f()
}

// after replaces the job's timer.
func (j *job) after(d time.Duration, f func()) {
	if j.timer != nil {
		j.timer.Stop()
	}
	j.timer = time.AfterFunc(d, func() { j.locked(f) })
}

func (j *job) fromDaemon(n *node, m *wire.Message) {
	j.heard[n] = true
	switch body := m.Body.(type) {
	case *wire.Message_Output:
		body.Output.Node = int32(n.index)
		j.untaken[n]++
		if j.abandoned {
			j.taken(n)
		}
		j.client.Send(m)
	case *wire.Message_Relay:
		j.relay.forward(n, body.Relay)
	case *wire.Message_InputTaken, *wire.Message_Notice:
		j.client.Send(m)
	case *wire.Message_Signal:
		if j.stopping--; j.stopping == 0 {
			j.client.Send(m)
		}
	case *wire.Message_Failure:
		j.fail(int(body.Failure.Code), string(body.Failure.Reason))
	case *wire.Message_Exits:
		j.exits.add(n.Name, body.Exits.Statuses)
		j.leave(n)
	}
}

func (j *job) fromClient(m *wire.Message) {
	switch body := m.Body.(type) {
	case *wire.Message_OutputTaken:
		if i := int(body.OutputTaken.Node); i >= 0 && i < len(j.c.nodes) {
			j.taken(j.c.nodes[i])
		}
	case *wire.Message_Input:
		m.Job = j.id
		for n := range j.running {
			if j.ranks[n][0] == 0 {
				n.conn.Send(m)
			}
		}
	case *wire.Message_Signal:
		j.signal(syscall.Signal(body.Signal.Number))
	case *wire.Message_Failure:
		j.fail(int(body.Failure.Code), string(body.Failure.Reason))
	}
}

func (j *job) taken(n *node) {
	j.untaken[n]--
	j.heard[n] = true // it may have been waiting for this
	n.conn.Send(&wire.Message{Job: j.id, Body: &wire.Message_OutputTaken{OutputTaken: &wire.Taken{}}})
}

func (j *job) signal(sig syscall.Signal) {
	switch {
	case sig == syscall.SIGSTOP:
		j.stopping = len(j.running)
	case j.head == nil && sig != syscall.SIGCONT:
		j.fail(exitSignalled+int(sig), "")
	}
	j.exits.forwarded = append(j.exits.forwarded, sig)
	for n := range j.running {
		n.conn.Send(wire.NewSignal(j.id, sig))
	}
}

// abandon ends the job of a client that has gone.
func (j *job) abandon() {
	j.abandoned = true
	for n := range j.running {
		for j.untaken[n] > 0 {
			j.taken(n)
		}
	}
	j.fail(1, "")
}

// fail ends the job. Its head, which may know of an earlier fault, words the one message.
func (j *job) fail(code int, reason string) {
	if j.ended || j.code != 0 {
		return
	}
	j.code = code
	switch {
	case j.head == nil:
		if reason != "" {
			j.client.Send(wire.NewNotice(0, "gompi: "+reason))
		}
		j.c.queue = slices.DeleteFunc(j.c.queue, func(other *job) bool { return other == j })
		j.end()
	case reason == "":
		j.head.Cancel()
		j.kill()
	default:
		j.head.Fail(reason, code)
	}
}

func (j *job) kill() {
	if j.killed || j.ended {
		return
	}
	j.killed = true
	j.signal(syscall.SIGKILL)
	j.giveUpOnSilentHosts()
}

// giveUpOnSilentHosts keeps a host that is cut off or frozen from holding up a killed job.
func (j *job) giveUpOnSilentHosts() {
	clear(j.heard)
	j.after(killTime, func() {
		for n := range j.running {
			if !j.heard[n] && j.untaken[n] == 0 {
				n.unresponsive = true
				n.conn.Send(&wire.Message{Job: j.id, Body: &wire.Message_Result{Result: &wire.Result{}}})
				j.leave(n)
			}
		}
		if !j.ended {
			j.giveUpOnSilentHosts()
		}
	})
}

// leave notes that the job is over on n.
func (j *job) leave(n *node) {
	if !j.running[n] {
		return
	}
	delete(j.running, n)
	j.relay.drop(n)
	n.used -= len(j.ranks[n])
	if len(j.running) == 0 {
		j.end()
	} else {
		j.c.schedule()
	}
}

// end sends the result, without the lock: closing the head may wait for a fault's report.
func (j *job) end() {
	j.ended = true
	if j.timer != nil {
		j.timer.Stop()
	}
	delete(j.c.jobs, j.id)
	code, exits := j.code, j.exits
	go func() {
		defer j.c.active.Done()
		j.locked(j.c.schedule)
		if j.head != nil {
			if faultCode, failed := j.head.Close(); failed {
				code = faultCode
			} else if code == 0 {
				var text string
				if code, text = exits.verdict(); text != "" {
					j.client.Send(wire.NewNotice(0, fmt.Sprint("gompi: ", text)))
				}
			}
		}
		j.client.Send(&wire.Message{Body: &wire.Message_Result{Result: &wire.Result{Code: int32(code)}}})
	}()
}
