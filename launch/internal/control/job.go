package control

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/job/slurmkill"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/signals"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
	"github.com/gompi-hpc/gompi/pmixsrv"
)

// A job is guarded by its controller's lock.
type job struct {
	c      *Controller
	id     uint64
	client *wire.Conn
	submit *wire.Submit

	head     *pmixsrv.Head // nil while the job waits
	relay    *relay        // likewise
	universe *universe     // likewise
	size     int
	ranks    map[*node][]int
	running  map[*node]bool // hosts that have not reported their exits
	unacked  map[*node]int  // Output messages that the client has not answered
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
		ranks: map[*node][]int{}, running: map[*node]bool{}, unacked: map[*node]int{}, heard: map[*node]bool{},
	}
}

// start hosts the job's head and sends each daemon its ranks.
func (j *job) start(pool []*node, placement place.Placement) error {
	if j.submit.Policy.GetDoNotLaunch() {
		j.end()
		return nil
	}
	if err := j.openStreams(placement.Counts); err != nil {
		return err
	}
	layout := pmixsrv.Job{Name: "gompi.run." + strings.ToLower(rand.Text()[:10]), Label: "the job"}
	var nodes []*node
	var bindings [][]hardware.CPUs
	for i, ranks := range placement.Ranks {
		if len(ranks) > 0 {
			nodes = append(nodes, pool[i])
			bindings = append(bindings, placement.CPUs[i])
			layout.Nodes = append(layout.Nodes, pool[i].Name)
			layout.Ranks = append(layout.Ranks, ranks)
		}
	}
	universe := newUniverse(j, layout.Name, pool)
	layout.Slots = universe.size()
	if len(placement.Counts) > 1 {
		layout.AppSizes = placement.Counts
	}
	relay := newRelay(&j.c.mu, j.id, nodes)
	head, err := pmixsrv.NewRelayedHead(pmixsrv.HeadConfig{
		Job: layout, Environ: execargs.Strings(j.submit.Environ), Log: zerolog.Nop(), Universe: universe,
		Report:    func(text string) { j.client.Send(wire.NewNotice(0, text)) },
		Kill:      func(int, bool) { go j.killForHead() },
		KillDelay: slurmKillDelay(),
	})
	if err != nil {
		return err
	}
	j.head, j.relay, j.universe = head, relay, universe
	j.submit.Policy = nil // the daemons need none of it, and a rankfile is long
	for i, count := range placement.Counts {
		j.submit.Programs[i].Count, j.submit.Programs[i].Hosts = int32(count), nil
		j.size += count
	}
	for i, n := range nodes {
		start := &wire.Start{Node: int32(i), Bindings: wire.NewCPULists(bindings[i])}
		for _, rank := range layout.Ranks[i] {
			start.Ranks = append(start.Ranks, int32(rank))
		}
		j.ranks[n] = layout.Ranks[i]
		n.bound[j] = bindings[i]
		j.startOn(n, start, len(start.Ranks))
	}
	head.ServeRelays(relay.headEnds()) // only now does each daemon know the job
	if limit := time.Duration(j.submit.TimeoutNanos); limit > 0 {
		j.after(limit, func() { j.fail(exitTimeout, timedOut(limit)) })
	}
	return nil
}

// startOn completes start and sends it. The job holds the slots until it ends on n.
func (j *job) startOn(n *node, start *wire.Start, slots int) {
	start.Submit, start.Name, start.Size = j.submit, j.universe.name, int32(j.size)
	start.NodeName, start.Slots = n.Name, int32(n.Slots)
	if j.relay.relaysPeers {
		start.RelayedNodes = int32(len(j.relay.servers))
	}
	j.running[n] = true
	j.universe.hold(n, slots)
	n.conn.Send(&wire.Message{Job: j.id, Body: &wire.Message_Start{Start: start}})
}

// slurmKillDelay is nil outside a Slurm job.
func slurmKillDelay() func() time.Duration {
	if !signals.InSlurmJob() {
		return nil
	}
	return slurmkill.Current().Delay
}

// after replaces the job's timer. f runs with the lock held.
func (j *job) after(d time.Duration, f func()) {
	if j.timer != nil {
		j.timer.Stop()
	}
	j.timer = time.AfterFunc(d, func() {
		j.c.mu.Lock()
		defer j.c.mu.Unlock()
		f()
	})
}

func (j *job) fromDaemon(n *node, m *wire.Message) {
	j.heard[n] = true
	switch body := m.Body.(type) {
	case *wire.Message_Output:
		body.Output.Node = int32(n.index)
		j.unacked[n]++
		if j.abandoned {
			j.ackOutput(n)
		}
		j.client.Send(m)
	case *wire.Message_Relay:
		j.relay.forward(n, body.Relay)
	case *wire.Message_InputTaken, *wire.Message_Notice:
		j.client.Send(m)
	case *wire.Message_Signal:
		j.stopping--
		if j.stopping == 0 {
			j.client.Send(m)
		}
	case *wire.Message_Failure:
		j.fail(int(body.Failure.Code), string(body.Failure.Reason))
	case *wire.Message_Exits:
		firstFailure := len(j.exits.failed) == 0 && len(body.Exits.Statuses) > 0
		j.exits.add(n.Name, body.Exits.Statuses)
		j.endOn(n)
		if firstFailure {
			for other := range j.running {
				other.conn.Send(m) // so that it does not wait long for output
			}
		}
	}
}

func (j *job) fromClient(m *wire.Message) {
	switch body := m.Body.(type) {
	case *wire.Message_OutputTaken:
		if i := int(body.OutputTaken.Node); i >= 0 && i < len(j.c.nodes) && !j.abandoned {
			j.ackOutput(j.c.nodes[i])
		}
	case *wire.Message_Input:
		m.Job = j.id
		for n := range j.running {
			if slices.Contains(j.ranks[n], int(j.submit.Streams.GetInputRank())) {
				n.conn.Send(m)
			}
		}
	case *wire.Message_Signal:
		j.signal(syscall.Signal(body.Signal.Number))
	case *wire.Message_Detach:
		j.detach()
	case *wire.Message_Failure:
		j.fail(int(body.Failure.Code), string(body.Failure.Reason))
	}
}

func (j *job) ackOutput(n *node) {
	j.unacked[n]--
	j.heard[n] = true // it may have been waiting for this
	n.conn.Send(&wire.Message{Job: j.id, Body: &wire.Message_OutputTaken{OutputTaken: &wire.Taken{}}})
}

func (j *job) signal(sig syscall.Signal) {
	switch {
	case sig == syscall.SIGSTOP:
		j.stopping = len(j.running)
	case j.head == nil && sig != syscall.SIGCONT && !signals.IsHarmless(sig):
		j.fail(exitSignalled+int(sig), "")
	}
	j.exits.forwarded = append(j.exits.forwarded, sig)
	for n := range j.running {
		n.conn.Send(wire.NewSignal(j.id, sig))
	}
}

// abandon ends the job of a client that has gone.
func (j *job) abandon() {
	j.discardOutput()
	j.detach()
}

func (j *job) discardOutput() {
	j.abandoned = true
	for n := range j.running {
		for j.unacked[n] > 0 {
			j.ackOutput(n)
		}
	}
}

// detach ends the job of a client that has gone, whose output may still be taken.
func (j *job) detach() {
	if j.head == nil || j.ended || !signals.InSlurmJob() {
		j.fail(1, "")
		return
	}
	// Slurm may have killed the client with its batch script, while it gives the ranks time to finish.
	time.AfterFunc(grace.SignalSkew, j.failUnlessTerminated)
}

func (j *job) failUnlessTerminated() {
	j.c.mu.Lock()
	defer j.c.mu.Unlock()
	if j.c.scriptEnded() {
		return
	}
	for n := range j.running {
		if n.draining {
			return
		}
	}
	j.discardOutput() // a reader that has stalled must not keep the job
	j.fail(1, "")
}

// fail ends the job. Its head, which may know of an earlier fault, chooses the one message that the user gets.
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

func (j *job) killForHead() {
	j.c.mu.Lock()
	defer j.c.mu.Unlock()
	j.kill()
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
	j.after(grace.SilentDaemon, func() {
		for n := range j.running {
			if !j.heard[n] && j.unacked[n] == 0 {
				n.unresponsive = true
				j.code = cmp.Or(j.code, 1)
				j.client.Send(wire.NewNotice(0, hostSilent(n.Name, j.ranks[n])))
				n.conn.Send(&wire.Message{Job: j.id, Body: &wire.Message_Result{Result: &wire.Result{}}})
				j.endOn(n)
			}
		}
		if !j.ended {
			j.giveUpOnSilentHosts()
		}
	})
}

// endOn notes that the job is over on n.
func (j *job) endOn(n *node) {
	if !j.running[n] {
		return
	}
	delete(j.running, n)
	j.relay.drop(n)
	j.universe.release(n)
	delete(n.bound, j)
	n.closeIfDone()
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
	if j.universe != nil {
		j.universe.cancel()
	}
	delete(j.c.jobs, j.id)
	code, exits := j.code, j.exits
	go func() {
		defer j.c.active.Done()
		j.c.mu.Lock()
		j.c.schedule()
		j.c.mu.Unlock()
		if j.head != nil {
			if faultCode, failed := j.head.Close(); failed {
				code = cmp.Or(faultCode, code)
			} else if code == 0 {
				var text string
				code, text = exits.summary()
				if text != "" && !j.submit.Streams.GetQuiet() {
					j.client.Send(wire.NewNotice(0, fmt.Sprint("gompi: ", text)))
				}
			}
		}
		j.client.Send(&wire.Message{Body: &wire.Message_Result{Result: &wire.Result{Code: int32(code)}}})
	}()
}
