package probe

import (
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestThreads(t *testing.T) {
	g := start(t, "thread")
	g.await(Sleeping)
	testcluster.Eventually(t, "the second thread has used CPU time", func() bool { return g.second().CPU > 50*time.Millisecond })
	threads, err := Threads(g.PID)
	must(t, err)
	first, second := threads[0], threads[1]
	if first.TID != g.PID || first.State != Sleeping || second.PID != g.PID || second.State != Running || first.CPU >= second.CPU {
		t.Errorf("got %+v", threads)
	}
	g.signal(unix.SIGKILL)
	g.expect("signal 9")
	if _, err := Threads(g.PID); !errors.Is(err, ErrGone) {
		t.Errorf("after the end: %v", err)
	}
	if _, err := newProber(t, true).Sample(patient(t), g.Thread); !errors.Is(err, ErrGone) {
		t.Errorf("a sample after the end: %v", err)
	}
}

func TestSampleOfARunningThread(t *testing.T) {
	needPerf(t)
	g := start(t, "spin")
	g.awaitWork()
	s, err := newProber(t, false).Sample(patient(t), g.Thread)
	g.checkSpinning(s, err)
	if cap(s.Stack) > len(s.Stack)+8<<10 {
		t.Errorf("%d bytes of stack take %d", len(s.Stack), cap(s.Stack))
	}
}

func TestSampleInEveryState(t *testing.T) {
	needPerf(t)
	needPtrace(t)
	p := newProber(t, false)
	for _, mode := range []string{"sleep", "epoll", "yield", "usleep", "loop"} {
		t.Run(mode, func(t *testing.T) {
			g := start(t, mode)
			for range 20 {
				s, err := p.Sample(patient(t), g.Thread)
				checkStack(t, s, err)
			}
			g.signal(unix.SIGSTOP)
			g.await(Stopped)
			s, err := p.Sample(patient(t), g.Thread)
			checkStack(t, s, err)
		})
	}
}

func TestSampleOfALongSystemCall(t *testing.T) {
	needPerf(t)
	g := start(t, "kernel")
	g.awaitWork()
	if _, err := newProber(t, false).Sample(patient(t), g.Thread); !errors.Is(err, ErrInKernel) {
		t.Errorf("got %v", err)
	}
}

func TestManySamplesWithLittleLockedMemory(t *testing.T) {
	needPerf(t)
	if !inChild(t) {
		return
	}
	must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{}))
	dropRoot(t)
	// Each sample of this thread holds its buffer for a while.
	slow := start(t, "kernel")
	slow.awaitWork()
	p := newProber(t, false)
	var group sync.WaitGroup
	for range 2 * maxSampling {
		group.Go(func() {
			_, err := p.Sample(patient(t), slow.Thread)
			if err != nil && !errors.Is(err, ErrInKernel) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if p.rings.Load() != 0 {
		t.Errorf("%d buffers are left", p.rings.Load())
	}
}

// perf checks the real user and /proc the effective one, so they can be made to differ as they do under Yama.
func TestSampleWhereOnlyPerfWorks(t *testing.T) {
	needPerf(t)
	if os.Geteuid() != 0 {
		testcluster.Missing(t, "needs root")
	}
	if !inChild(t) {
		return
	}
	user := &syscall.Credential{Uid: nobody, Gid: nobody}
	flipping, asleep := startAs(t, user, "usleep"), startAs(t, user, "sleep")
	asleep.await(Sleeping)
	must(t, syscall.Setgid(nobody))
	must(t, syscall.Setresuid(nobody, nobody-1, nobody-1))
	p := newProber(t, false)
	for range 5 {
		s, err := p.Sample(patient(t), flipping.Thread)
		checkStack(t, s, err)
	}
	if _, err := p.Sample(patient(t), asleep.Thread); !errors.Is(err, ErrRefused) {
		t.Errorf("a sleeping thread: %v", err)
	}
}

func TestSampleWithoutPerf(t *testing.T) {
	if !withoutPerf(t) {
		return
	}
	running, asleep := start(t, "spin"), start(t, "sleep")
	running.awaitWork()
	asleep.await(Sleeping)
	p := newProber(t, false)
	s, err := p.Sample(patient(t), asleep.Thread)
	checkStack(t, s, err)
	_, sampleErr := p.Sample(patient(t), running.Thread)
	_, breakErr := p.Break(running.Thread, running.passed)
	for _, err := range []error{sampleErr, breakErr} {
		if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "perf_event_open") {
			t.Errorf("got %v", err)
		}
	}
	if _, err := p.SampleStopped(patient(t), running.Thread); !errors.Is(err, ErrRefused) {
		t.Errorf("SampleStopped: %v", err)
	}
	running.checkSpinning(newProber(t, true).Sample(patient(t), running.Thread))
}

func TestSampleStopped(t *testing.T) {
	needPtrace(t)
	p := newProber(t, true)
	g := start(t, "spin")
	g.awaitWork()
	g.checkSpinning(p.SampleStopped(patient(t), g.Thread))
	if g.traced() {
		t.Error("still attached")
	}
	g.signal(unix.SIGSTOP)
	g.await(Stopped)
	g.checkSpinning(p.SampleStopped(patient(t), g.Thread))
	g.staysSuspended()
	g.finish(0)
}

// staysSuspended checks that the target takes its release only after SIGCONT.
func (g *target) staysSuspended() {
	g.t.Helper()
	g.signal(unix.SIGUSR1)
	time.Sleep(50 * time.Millisecond)
	g.await(Stopped)
	must(g.t, g.output.SetReadDeadline(time.Now().Add(time.Millisecond)))
	if _, err := g.output.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		g.t.Fatal("the target ran while suspended")
	}
	g.signal(unix.SIGCONT)
	g.expect("passed")
}

func TestAStopEndsNoSystemCall(t *testing.T) {
	needPtrace(t)
	p := newProber(t, true)
	for _, mode := range []string{"sleep", "epoll", "recv", "write"} {
		t.Run(mode, func(t *testing.T) {
			g := start(t, mode)
			avoided := mode == "write" || mode != "sleep" && host.arch == unwind.ARM64
			for range 3 {
				g.await(Sleeping)
				s, err := p.SampleStopped(patient(t), g.Thread)
				if !avoided {
					checkStack(t, s, err)
				} else if !errors.Is(err, errWouldDisturb) {
					t.Fatalf("got %v", err)
				}
			}
			g.await(Sleeping)
			g.release()
			g.finish(0)
		})
	}
}

func TestSampleStoppedGivesUpOnAnUninterruptibleThread(t *testing.T) {
	needPtrace(t)
	fifo := makeFIFO(t)
	g := start(t, "vfork", fifo)
	g.signal(unix.SIGUSR1)
	g.await(Uninterruptible)
	p := newProber(t, true)
	s, err := p.Sample(patient(t), g.Thread)
	checkStack(t, s, err)
	if _, err := p.SampleStopped(patient(t), g.Thread); !errors.Is(err, errNoStop) {
		t.Errorf("got %v", err)
	}
	if g.traced() {
		t.Error("still attached")
	}
	must(t, os.WriteFile(fifo, nil, 0))
	g.expect("passed")
	g.finish(0)
}

func TestASecondTracerIsRefused(t *testing.T) {
	if !withoutPerf(t) {
		return
	}
	g := start(t, "spin")
	g.breakAt(newProber(t, true), g.passed)
	_, err := newProber(t, true).SampleStopped(patient(t), g.Thread)
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "already traces") {
		t.Errorf("got %v", err)
	}
}

func TestABriefWakingIsNoWork(t *testing.T) {
	sleeper, spinner := start(t, "sleep"), start(t, "spin")
	sleeper.await(Sleeping)
	spinner.awaitWork()
	for name, test := range map[string]struct {
		woken, beside Thread
		want          bool
	}{
		"asleep again":               {sleeper.Thread, sleeper.Thread, true},
		"at work":                    {spinner.Thread, sleeper.Thread, false},
		"another has taken its turn": {sleeper.Thread, spinner.Thread, false},
	} {
		test.woken.State = Running
		asleep, got := test.woken.MostlySleeps(patient(t), []Thread{test.beside})
		if got != test.want || (asleep.State == Sleeping) != test.want {
			t.Errorf("%s: mostly sleeps is %v, and it is %v", name, got, asleep.State)
		}
	}
}
