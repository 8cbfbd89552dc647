package probe

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestPerfBreakpoints(t *testing.T) {
	needPerf(t)
	if inChild(t) {
		dropRoot(t)
		testBreakpoints(t, false)
	}
}

func TestPtraceBreakpoints(t *testing.T) {
	if withoutPerf(t) {
		testBreakpoints(t, true)
	}
}

func testBreakpoints(t *testing.T, allowPtrace bool) {
	for name, test := range map[string]func(*testing.T, *Prober){
		"hit":       breakpointIsHit,
		"limit":     breakpointsAreLimited,
		"close":     closeRemovesBreakpoints,
		"exit":      exitCountsAsHit,
		"exec":      execIsUnharmed,
		"signals":   signalsArePassedOn,
		"suspend":   suspensionIsRespected,
		"busy":      aBusyLoopSeesNoTrap,
		"sleep":     ignoredSignalsEndNoSystemCall,
		"threads":   anotherThreadDoesNotHit,
		"addresses": badAddressesAreRefused,
	} {
		t.Run(name, func(t *testing.T) { test(t, newProber(t, allowPtrace)) })
	}
}

func breakpointIsHit(t *testing.T, p *Prober) {
	g := start(t, "spin")
	g.awaitWork()
	b := g.breakAt(p, g.passed)
	g.checkSpinning(p.Sample(patient(t), g.Thread))
	if b.Hit() || g.traced() != p.allowPtrace {
		t.Fatalf("hit %v, traced %v", b.Hit(), g.traced())
	}
	g.release()
	if !b.Hit() || g.traced() {
		t.Errorf("hit %v, traced %v", b.Hit(), g.traced())
	}
	g.finish(0)
}

func breakpointsAreLimited(t *testing.T, p *Prober) {
	g := start(t, "spin")
	first := g.breakAt(p, g.codeStart)
	for i := range uint64(MaxBreakpoints - 1) {
		g.breakAt(p, g.codeStart+4*(i+1))
	}
	if _, err := p.Break(g.Thread, g.passed); err == nil {
		t.Fatal("set one too many")
	}
	first.Close()
	last := g.breakAt(p, g.passed)
	g.release()
	if !last.Hit() {
		t.Error("not hit")
	}
	g.finish(0)
}

func closeRemovesBreakpoints(t *testing.T, p *Prober) {
	one, all := start(t, "spin"), start(t, "spin")
	b := one.breakAt(p, one.passed)
	b.Close()
	b.Close()
	one.awaitDetach()
	all.breakAt(p, all.passed)
	p.Close()
	if all.traced() {
		t.Error("still attached")
	}
	if _, err := p.Break(all.Thread, all.passed); !errors.Is(err, errClosed) {
		t.Errorf("after Close: %v", err)
	}
	for _, g := range []*target{one, all} {
		g.release()
		g.finish(0)
	}
}

func exitCountsAsHit(t *testing.T, p *Prober) {
	killed := start(t, "spin")
	b := killed.breakAt(p, killed.passed)
	killed.signal(unix.SIGTERM)
	killed.expect("signal 15")
	if !b.Hit() || !killed.breakAt(p, killed.passed).Hit() {
		t.Error("not hit")
	}

	g := start(t, "main-exit")
	g.second()
	b = g.breakAt(p, g.passed)
	g.signal(unix.SIGUSR1)
	testcluster.Eventually(t, "the main thread has exited", b.Hit)
	p.Close()
	g.signal(unix.SIGUSR2)
	g.expect("exit 0")
}

func execIsUnharmed(t *testing.T, p *Prober) {
	for _, mode := range []string{"exec", "thread-exec"} {
		g := start(t, mode)
		g.breakAt(p, g.codeStart)
		if mode == "thread-exec" {
			_, err := p.Break(g.second(), g.codeStart)
			must(t, err)
		}
		g.release()
		g.awaitDetach()
		g.finish(0)
	}
}

func signalsArePassedOn(t *testing.T, p *Prober) {
	g := start(t, "spin")
	b := g.breakAt(p, g.passed)
	g.signal(unix.SIGTRAP)
	const queued = 200
	for i := range queued {
		if i == queued/2 { // the rest race with attaching and detaching
			if b.Hit() {
				t.Error("a signal counted as a hit")
			}
			b.Close()
		}
		g.signal(40)
		if i%4 == 0 {
			_, err := p.Sample(patient(t), g.Thread)
			must(t, err)
		}
	}
	g.release()
	g.finish(1 + queued)
}

func suspensionIsRespected(t *testing.T, p *Prober) {
	for _, order := range []string{"break, stop", "stop, break", "break, stop, close"} {
		g := start(t, "spin")
		g.awaitWork()
		if order == "stop, break" {
			g.signal(unix.SIGSTOP)
			g.await(Stopped)
		}
		b := g.breakAt(p, g.passed)
		g.signal(unix.SIGSTOP)
		time.Sleep(20 * time.Millisecond) // a traced thread also looks stopped while its tracer passes the signal on
		g.await(Stopped)
		if p.allowPtrace {
			g.checkSpinning(p.SampleStopped(patient(t), g.Thread))
		}
		if order == "break, stop, close" {
			b.Close()
			g.awaitDetach()
		}
		g.staysSuspended()
		if order != "break, stop, close" && !b.Hit() {
			t.Errorf("%s: not hit", order)
		}
		g.finish(0)
	}
}

// Here hits race with other stops, and with Close.
func aBusyLoopSeesNoTrap(t *testing.T, p *Prober) {
	g := start(t, "loop")
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			for range 50 {
				b, err := p.Break(g.Thread, g.passed)
				if err != nil {
					t.Error(err)
					return
				}
				b.Close()
			}
		})
	}
	group.Wait()
	testcluster.Eventually(t, "the breakpoint is hit", g.breakAt(p, g.passed).Hit)
	g.release()
	g.finish(0)
}

func ignoredSignalsEndNoSystemCall(t *testing.T, p *Prober) {
	mode := "epoll"
	if host.arch != unwind.AMD64 {
		mode = "sleep"
	}
	g := start(t, mode)
	g.await(Sleeping)
	b := g.breakAt(p, g.passed)
	for range 3 {
		g.signal(unix.SIGWINCH)
		g.await(Sleeping)
	}
	g.release()
	if !b.Hit() {
		t.Error("not hit")
	}
	g.finish(0)
}

func anotherThreadDoesNotHit(t *testing.T, p *Prober) {
	g := start(t, "main-exit")
	b, err := p.Break(g.second(), g.spinningAt(p))
	must(t, err)
	time.Sleep(50 * time.Millisecond)
	if b.Hit() {
		t.Error("hit by the main thread")
	}
}

func (g *target) spinningAt(p *Prober) uint64 {
	g.t.Helper()
	g.awaitWork()
	s, err := p.Sample(patient(g.t), g.Thread)
	g.checkSpinning(s, err)
	return s.PC
}

func badAddressesAreRefused(t *testing.T, p *Prober) {
	g := start(t, "spin")
	for _, address := range []uint64{0, 0xffffffff81000000} {
		if _, err := p.Break(g.Thread, address); err == nil || errors.Is(err, ErrRefused) {
			t.Errorf("%#x: got %v", address, err)
		}
	}
}

func TestCloseWaitsForAnUninterruptibleThread(t *testing.T) {
	if !withoutPerf(t) {
		return
	}
	fifo := makeFIFO(t)
	g := start(t, "vfork", fifo)
	p := New(true)
	g.breakAt(p, g.passed)
	g.signal(unix.SIGUSR1)
	g.await(Uninterruptible)
	closed := make(chan struct{})
	go func() {
		p.Close()
		close(closed)
	}()
	select {
	case <-closed:
		t.Error("Close left a register armed")
	case <-time.After(2 * uninterruptibleTimeout):
	}
	must(t, os.WriteFile(fifo, nil, 0))
	<-closed
	g.expect("passed")
	g.finish(0)
}

func TestDisarm(t *testing.T) {
	needPtrace(t)
	for traps, disarm := range []bool{true, false} {
		g := start(t, "spin")
		onDisposableThread(func() { // a tracer that dies
			err := unix.PtraceSeize(g.TID)
			err = errors.Join(err, unix.PtraceInterrupt(g.TID))
			_, _ = unix.Wait4(g.TID, nil, unix.WALL, nil)
			err = errors.Join(err, setDebugRegisters(g.TID, [MaxBreakpoints]uint64{g.passed}))
			if err != nil {
				t.Error(err)
			}
		})
		if disarm {
			must(t, newProber(t, true).Disarm(context.Background(), g.Thread))
		} else if host.arch != unwind.AMD64 {
			continue // there the handler would return into the same trap
		}
		g.release()
		g.finish(traps)
	}
}

// Slurm suspends the tracer too, which then passes SIGSTOP on only after SIGCONT has come.
func TestAStaleStopIsNotPassedOn(t *testing.T) {
	if !withoutPerf(t) {
		return
	}
	g := start(t, "spin")
	b := g.breakAt(newProber(t, true), g.passed)
	const script = `kill -STOP $1; sleep 0.1; kill -STOP $2; sleep 0.1; kill -CONT $2; kill -CONT $1`
	must(t, exec.Command("sh", "-c", script, "sh", strconv.Itoa(os.Getpid()), strconv.Itoa(g.PID)).Run())
	g.release()
	if !b.Hit() {
		t.Error("not hit")
	}
	g.finish(0)
}
