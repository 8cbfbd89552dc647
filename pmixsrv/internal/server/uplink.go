package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/inspect"
	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/serial"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// uplink is a server's side of its link to the head.
type uplink struct {
	server *Server
	joined chan struct{} // closed once joining has succeeded or failed
	link   *link.Link    // nil until it has succeeded
	err    error         // why there is no head, or no longer one
	unsent report.Batch
}

var errNoHead = errors.New("the step has no head")

// run lasts as long as the link.
func (u *uplink) run() {
	s := u.server
	l, err := u.connect()
	var first *wire.Message
	if err == nil {
		first, err = l.Receive(s.ctx)
	}
	s.mu.Lock()
	if err == nil {
		err = errors.Join(s.ctx.Err(), u.onWelcome(first.GetWelcome()))
	}
	if err != nil {
		if l != nil {
			l.Abort()
		}
		u.err = err
		s.Log.Printf(steplog.Debug, "cannot join the head, which matters only if a rank calls init: %v", err)
		s.spawner.abandon()
		close(u.joined)
		s.mu.Unlock()
		return
	}
	u.link = l
	s.peers.serveRelays()
	s.Log.Printf(steplog.Debug, "joined the head as node %d of %d after %v", s.Config.Node, s.step.Nodes, steplog.Since(s.began))
	s.summary.onJoined()
	for sig := range s.signalled {
		u.tellSignal(sig)
	}
	u.flush()
	close(u.joined)
	s.mu.Unlock()
	l.Serve(&s.mu, u.onMessage, u.onLost)
}

// connect blocks.
func (u *uplink) connect() (*link.Link, error) {
	s := u.server
	if s.Config.NoHead != "" {
		return nil, errNoHead
	}
	if s.Config.HeadRelay != nil {
		return link.NewRelayed(s.Config.HeadRelay), nil
	}
	conn, err := u.dial()
	if err != nil {
		return nil, err
	}
	return link.New(conn), nil
}

// dial blocks.
func (u *uplink) dial() (net.Conn, error) {
	s := u.server
	cfg := netif.Config{Self: s.hello(), Key: link.JoinKey(s.Config.Token), Settings: s.settings}
	return s.network.DialHead(s.ctx, cfg, s.Config.HeadAddrs)
}

func (u *uplink) onLost(err error) {
	u.err = err
	u.server.spawner.abandon()
	if u.server.active {
		u.server.failWithoutHead()
	}
}

func (u *uplink) onWelcome(w *wire.Welcome) error {
	s := u.server
	if w == nil {
		return errors.New("the head sent no welcome")
	}
	s.step = Step{Key: w.StepKey, Universe: w.Universe}
	s.learnNodes(int(w.Nodes), w.NodeNames)
	s.fences = newFenceTable(s)
	for _, def := range w.Jobs {
		if err := s.addJob(def); err != nil {
			return err
		}
	}
	for rank := range s.jobs[0].ranks {
		if !slices.Contains(s.jobs[0].Local, rank) {
			return fmt.Errorf("rank %d is on %s, where the job's map does not put it", rank, s.Config.NodeName)
		}
	}
	return nil
}

// learnNodes takes the step's nodes, as a hostlist, unless it knows of more.
func (s *Server) learnNodes(count int, list string) {
	if count <= s.step.Nodes {
		return
	}
	// Most servers of a large job never need another node's name.
	names := sync.OnceValue(func() []string {
		names, _ := hostlist.Expand(list)
		return names
	})
	s.step.Nodes = count
	s.step.NodeName = func(node int) string {
		switch {
		case node == s.Config.Node:
			return s.Config.NodeName
		case len(names()) != count:
			return fmt.Sprintf("node%d", node)
		}
		return names()[node]
	}
}

func (u *uplink) onMessage(m *wire.Message, reply func(*wire.Reply)) {
	s := u.server
	switch body := m.Body.(type) {
	case *wire.Message_Job:
		reply(s.spawner.reserve(body.Job))
	case *wire.Message_Active:
		s.directory.neighbours[int(body.Active.Node)] = body.Active.Endpoint
	case *wire.Message_Launch:
		s.spawner.launch(body.Launch, reply)
	case *wire.Message_RankQuery:
		reply(&wire.Reply{Ranks: s.RankStates()})
	case *wire.Message_Survey:
		s.survey(body.Survey, reply)
	case *wire.Message_FaultQuery:
		s.reportDeathsNow()
		reply(&wire.Reply{})
	case *wire.Message_Ending:
		s.endings.add(body.Ending)
	case *wire.Message_Event:
		s.deliverEvent(body.Event)
	case *wire.Message_Service:
		reply(s.summary.keep(body.Service))
	case *wire.Message_Note:
		s.Log.Always(body.Note.Text)
	case *wire.Message_Terminate:
		s.terminate(body.Terminate.Text)
		go func() {
			// The host is about to kill this process too, so the files go now.
			serial.WaitFor(s.done, grace.RanksKilled)
			s.mu.Do(func() {
				s.removeFiles()
				reply(&wire.Reply{})
			})
		}()
	default:
		reply(wire.UnknownRequest())
	}
}

func (u *uplink) tell(m *wire.Message) {
	if u.link != nil {
		u.link.Send(m)
	}
}

func (u *uplink) tellSignal(sig syscall.Signal) {
	u.tell(&wire.Message{Body: &wire.Message_Signalled{Signalled: &wire.Signalled{Signal: uint32(sig)}}})
}

func (u *uplink) ask(m *wire.Message, done func(*wire.Reply)) {
	if u.link == nil {
		done(wire.Refusal(pmix.StatusUnreachable, "the server has no head"))
		return
	}
	u.link.Call(m, done)
}

// raise tells the head of a fault, which ends the job.
func (u *uplink) raise(f *wire.Fault) {
	u.scheduleFlush()
	u.unsent.AddFault(f, time.Now())
}

func (u *uplink) reportEnding(e *wire.Ending) {
	u.scheduleFlush()
	u.unsent.AddEnding(e)
}

func (u *uplink) scheduleFlush() {
	if u.unsent.Empty() {
		u.server.mu.After(grace.ReportBatch, u.flush)
	}
}

// flush sends the faults and endings so far. Those from before the join are sent with it.
func (u *uplink) flush() {
	if u.link == nil {
		return
	}
	if !u.server.failed {
		for _, m := range u.unsent.Messages(time.Now()) {
			u.link.Send(m)
		}
	}
	u.unsent = report.Batch{}
}

// relayInspection blocks.
func (u *uplink) relayInspection(ctx context.Context, request inspect.Request) (response inspect.Response) {
	payload, _ := json.Marshal(request) // cannot fail
	replied := make(chan *wire.Reply, 1)
	u.server.mu.Lock()
	u.ask(&wire.Message{Body: &wire.Message_Service{Service: &wire.Service{Topic: wire.InspectService, Payload: payload}}},
		func(r *wire.Reply) { replied <- r })
	u.server.mu.Unlock()
	select {
	case r := <-replied:
		if json.Unmarshal(r.Payload, &response) != nil {
			response.Error = "its head gave no report: " + r.Text
		}
	case <-ctx.Done():
		response.Error = "its head does not answer; srun may be stopped"
	}
	return response
}
