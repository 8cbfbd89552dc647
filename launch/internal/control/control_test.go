package control

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A peer is a daemon or a client that the test plays, with a real controller and head at the other end.
type peer struct {
	*wire.Conn
	t        *testing.T
	received chan *wire.Message
}

func newPeer(t *testing.T) (p *peer, controllerEnd *wire.Conn) {
	ours, theirs := net.Pipe()
	p = &peer{Conn: wire.NewConn(ours), t: t, received: make(chan *wire.Message, 100)}
	go func() {
		defer close(p.received)
		for {
			m, err := p.Receive()
			if err != nil {
				return
			}
			p.received <- m
		}
	}()
	t.Cleanup(p.Close)
	return p, wire.NewConn(theirs)
}

// next returns the next message that is not between a head and a server, or nil at the end.
func (p *peer) next() *wire.Message {
	p.t.Helper()
	for {
		select {
		case m := <-p.received:
			if m.GetRelay() == nil {
				return m
			}
		case <-time.After(time.Minute):
			p.t.Fatal("the controller sent nothing")
		}
	}
}

func (p *peer) expectStart(ranks ...int32) (job uint64) {
	p.t.Helper()
	m := p.next()
	if !slices.Equal(m.GetStart().GetRanks(), ranks) {
		p.t.Fatalf("got %v, want the start of ranks %v", m, ranks)
	}
	return m.Job
}

func (p *peer) expectSignal(sig syscall.Signal) {
	p.t.Helper()
	if m := p.next(); m.GetSignal().GetNumber() != int32(sig) {
		p.t.Fatalf("got %v, want signal %d", m, sig)
	}
}

// expectResult also wants one notice for each of texts, in order.
func (p *peer) expectResult(code int32, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if m := p.next(); !strings.Contains(string(m.GetNotice().GetText()), text) {
			p.t.Fatalf("got %v, want a notice with %q", m, text)
		}
	}
	if m := p.next(); m.GetResult() == nil || m.GetResult().Code != code {
		p.t.Fatalf("got %v, want exit code %d", m, code)
	}
}

// exit reports the end of a job, with the wait status of each rank that failed.
func (p *peer) exit(job uint64, statuses map[int32]uint32) {
	p.Send(&wire.Message{Job: job, Body: &wire.Message_Exits{Exits: &wire.Exits{Statuses: statuses}}})
}

// startController has hosts n1, n2 and so on, with two slots each.
func startController(t *testing.T, count int) (*Controller, []*peer) {
	t.Parallel()
	var hosts []place.Host
	var peers []*peer
	var daemons boot.Daemons
	for i := range count {
		p, conn := newPeer(t)
		hosts = append(hosts, place.Host{Name: fmt.Sprint("n", i+1), Slots: 2})
		peers = append(peers, p)
		daemons.Conns = append(daemons.Conns, conn)
	}
	return New(hosts, &daemons), peers
}

// submit returns once the controller has the job.
func submit(t *testing.T, c *Controller, ranks int32) *peer {
	client, conn := newPeer(t)
	before := len(c.Status().Jobs)
	go c.Run(conn, &wire.Submit{Programs: []*wire.Program{{Argv: [][]byte{[]byte("app")}, Count: ranks}}})
	for len(c.Status().Jobs) == before {
		time.Sleep(time.Millisecond)
	}
	return client
}

func TestTheLowestFailedRankGivesTheExitCode(t *testing.T) {
	c, n := startController(t, 2)
	client := submit(t, c, 4)
	job := n[0].expectStart(0, 1)
	n[1].expectStart(2, 3)
	n[1].exit(job, map[int32]uint32{2: 7 << 8, 3: uint32(syscall.SIGSEGV)})
	n[0].exit(job, map[int32]uint32{1: 7 << 8})
	client.expectResult(7, "gompi: ranks 1-2 on n[1-2] exited with status 7; 1 more failed in other ways")
}

func TestDyingOfTheUsersSignalNeedsNoMessage(t *testing.T) {
	c, n := startController(t, 1)
	client := submit(t, c, 1)
	job := n[0].expectStart(0)
	client.Send(wire.NewSignal(0, syscall.SIGINT))
	n[0].expectSignal(syscall.SIGINT)
	n[0].exit(job, map[int32]uint32{0: uint32(syscall.SIGINT)})
	client.expectResult(130)
}

func TestASmallJobDoesNotOvertakeALargeOne(t *testing.T) {
	c, n := startController(t, 1)
	first := submit(t, c, 1)
	job := n[0].expectStart(0)
	large, small := submit(t, c, 2), submit(t, c, 1)
	if status := c.Status(); status.Hosts[0].Used != 1 {
		t.Fatalf("a waiting job has slots: %v", status)
	}
	n[0].exit(job, nil)
	first.expectResult(0)
	n[0].exit(n[0].expectStart(0, 1), nil)
	large.expectResult(0)
	n[0].exit(n[0].expectStart(0), nil)
	small.expectResult(0)
}

func TestASignalEndsAWaitingJobAlone(t *testing.T) {
	c, n := startController(t, 1)
	running := submit(t, c, 2)
	job := n[0].expectStart(0, 1)
	waiting := submit(t, c, 1)
	waiting.Send(wire.NewSignal(0, syscall.SIGTERM))
	waiting.expectResult(143)
	n[0].exit(job, nil)
	running.expectResult(0)
}

func TestOutputIsAcknowledgedToItsOwnHostAndForAClientThatHasGone(t *testing.T) {
	c, n := startController(t, 2)
	client := submit(t, c, 3)
	job := n[0].expectStart(0, 1)
	n[1].expectStart(2)
	write := func() {
		n[1].Send(&wire.Message{Job: job, Body: &wire.Message_Output{Output: &wire.Output{Rank: 2, Data: []byte("text")}}})
		if output := client.next().GetOutput(); string(output.GetData()) != "text" || output.Node != 1 {
			t.Fatalf("the client got %v", output)
		}
	}
	expectAck := func() {
		if m := n[1].next(); m.GetOutputTaken() == nil || m.Job != job {
			t.Fatalf("got %v, want an acknowledgement", m)
		}
	}
	write()
	client.Send(&wire.Message{Body: &wire.Message_OutputTaken{OutputTaken: &wire.Taken{Node: 1}}})
	expectAck()
	write()
	client.Close()
	expectAck()
	n[0].expectSignal(syscall.SIGKILL)
	n[1].expectSignal(syscall.SIGKILL)
}

func TestTheJobOfADetachedClientEnds(t *testing.T) {
	c, n := startController(t, 1)
	client := submit(t, c, 1)
	job := n[0].expectStart(0)
	client.Send(&wire.Message{Body: &wire.Message_Detach{Detach: &wire.Detach{}}})
	n[0].expectSignal(syscall.SIGKILL)
	n[0].exit(job, nil)
	client.expectResult(1)
}

func TestOnlyASignalThatWouldEndAJobTakesItFromTheQueue(t *testing.T) {
	c, n := startController(t, 1)
	submit(t, c, 2)
	n[0].expectStart(0, 1)
	waiting := submit(t, c, 1)
	for _, sig := range []syscall.Signal{syscall.SIGURG, syscall.SIGWINCH, syscall.SIGUSR1} {
		waiting.Send(wire.NewSignal(0, sig))
	}
	waiting.expectResult(128 + int32(syscall.SIGUSR1))
}

func TestALostDaemonEndsItsJobAndTheRestGoOn(t *testing.T) {
	c, n := startController(t, 2)
	client := submit(t, c, 4)
	job := n[0].expectStart(0, 1)
	n[1].expectStart(2, 3)
	n[1].Close()
	n[0].expectSignal(syscall.SIGKILL)
	n[0].exit(job, nil)
	client.expectResult(1, "the daemon on n2, which ran ranks 2-3, died")

	client = submit(t, c, 3)
	n[0].exit(n[0].expectStart(0, 1, 2), nil)
	client.expectResult(0)
	n[0].Close()
	<-c.Dead()
}

func TestAKilledJobDoesNotWaitForASilentDaemon(t *testing.T) {
	c, n := startController(t, 1)
	client := submit(t, c, 1)
	n[0].expectStart(0)
	client.Send(wire.NewFailure(0, 9, ""))
	n[0].expectSignal(syscall.SIGKILL)
	client.expectResult(9, "the output of rank 0 on n1 may be incomplete")
}

func TestTerminateLetsRunningJobsFinishAndStartsNoMore(t *testing.T) {
	c, n := startController(t, 1)
	running := submit(t, c, 2)
	job := n[0].expectStart(0, 1)
	waiting := submit(t, c, 1)
	c.Terminate()
	waiting.expectResult(1, errNoDaemons.Error())
	n[0].expectSignal(syscall.SIGTERM)
	n[0].exit(job, nil)
	running.expectResult(0)
	<-c.Dead()
}
