package pmixsrv

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const sigkill = syscall.WaitStatus(syscall.SIGKILL)

func TestDeathIsNamedRatherThanItsConsequences(t *testing.T) {
	st := startStep(t, 2, 2)
	ranks := st.initAll()
	ranks[3].die(sigkill)
	ranks[0].die(syscall.WaitStatus(syscall.SIGSEGV))
	go ranks[1].Abort(st.ctx, 14, "connection reset") //nolint:errcheck // it is never answered
	st.wantVerdict("rank 3 on n2 was killed by signal 9 (SIGKILL)", 137)
	if log := st.log.String(); strings.Count(log, `"level":"info"`) != 2 || strings.Count(log, "rank 3 on n2 was killed") != 2 {
		t.Errorf("want the verdict, and no other trouble, in each node's log:\n%s", log)
	}
}

func TestDeathIsNamedThoughAChildHoldsTheConnection(t *testing.T) {
	st := startStep(t, 2, 1)
	ranks := st.initAll()
	st.exit(1, exitStatus(3))
	// The head dates a fault by its report's arrival, so the death needs a lead that no delay uses up.
	// The verdict is still due before the server would give up on the connection by itself.
	time.Sleep(grace.ConnectionEnd / 2)
	go ranks[0].Abort(st.ctx, 14, "connection reset") //nolint:errcheck // it is never answered
	st.wantVerdict("rank 1 on n2 exited with status 3 without finalizing", 3)
}

func TestOneMessageForManyRanks(t *testing.T) {
	st := startStep(t, 2, 2)
	ranks := st.initAll()
	st.atOnce(func() {
		each(ranks, func(r *testRank) { r.die(exitStatus(0)) })
		for _, s := range st.servers {
			receive(st, "end of the ranks", s.Done())
		}
	})
	st.wantVerdict("ranks 0-3 on n[1-2] exited without finalizing", 1)
}

func TestStatusOfAnothersChildIsFound(t *testing.T) {
	st := startStep(t, 1, 1)
	r, child := st.init(0), exec.Command("sleep", "60")
	st.check(child.Start())
	defer child.Wait() //nolint:errcheck // it is killed
	st.check(st.servers[0].Watch(0, child.Process.Pid))
	st.check(child.Process.Signal(syscall.SIGUSR1))
	var exited <-chan struct{}
	st.servers[0].core.Do(func() { exited = st.onServer(0).Exited() })
	receive(st, "exit", exited)
	r.Close()
	st.wantVerdict("rank 0 on n1 was killed by signal 10 (SIGUSR1)", 138)
}

func TestAbort(t *testing.T) {
	for name, test := range map[string]struct {
		code, wantCode int
		message, want  string
	}{
		"code":       {42, 42, "", "rank 1 on n2 aborted with code 42"},
		"wraps to 0": {256, 1, "N/A", "rank 1 on n2 aborted with code 256"},
		"own words":  {2, 2, "rank 1 on n2: no input", "rank 1 on n2: no input"},
		"forgery":    {1, 1, "a\ngompi: b\x1b\xff", `rank 1 on n2 aborted with code 1: a\ngompi: b\x1b\xff`},
	} {
		t.Run(name, func(t *testing.T) {
			st := startStep(t, 2, 1)
			go st.initAll()[1].Abort(st.ctx, test.code, test.message) //nolint:errcheck // it is never answered
			st.wantVerdict(test.want, test.wantCode)
		})
	}
}

func TestExitBeforeInit(t *testing.T) {
	for name, wait := range map[string]func(*testRank){
		"fence":   func(r *testRank) { r.fence() },
		"get":     func(r *testRank) { go r.get(1, "port") }, //nolint:errcheck // it is never answered
		"receive": func(*testRank) {},
	} {
		t.Run(name, func(t *testing.T) {
			st := startStep(t, 2, 1)
			st.exit(1, exitStatus(3))
			st.servers[1].Close()
			wait(st.init(0))
			st.wantVerdict("rank 1 on n2 exited with status 3 before calling init while rank 0 waits for it", 3)
		})
	}
}

func TestFenceThatAFinishedRankSkipped(t *testing.T) {
	st := startStep(t, 2, 1)
	ranks := st.initAll()
	each(ranks, func(r *testRank) { st.check(<-r.fence()) })
	ranks[1].finish()
	ranks[0].fence()
	st.wantVerdict("rank 1 on n2 finalized and exited while rank 0 waits for it", 1)
}

func TestStalledFence(t *testing.T) {
	st := startBareHead(t, 3, 2, "GOMPI_STALL_REPORT=1s", "GOMPI_STALL_ABORT=2s")
	st.startServer(0)
	st.startServer(1)
	st.init(2)
	each([]*testRank{st.init(0), st.init(1)}, func(r *testRank) { r.fence() })
	const missing = "it is missing rank 3 on n2 (init not called) and rank 2 on n2 (busy elsewhere) and n3 (ranks 4-5), where gompid does not answer"
	if got, want := receive(st, "report", st.reports), "gompi: a fence has held ranks 0-1 on n1 for 1s; "+missing+"; still waiting (set GOMPI_STALL_ABORT to end such a job)"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	st.wantVerdict("a fence has held ranks 0-1 on n1 for 2s; "+missing+" (GOMPI_STALL_ABORT)", 1)
}

func TestBusyRankIsNoAlarm(t *testing.T) {
	st := startStep(t, 2, 1, "GOMPI_STALL_REPORT=1s")
	ranks := st.initAll()
	outcome := ranks[0].fence()
	for rank, waitsIn := range []string{"fence", ""} {
		st.headHears(rank, "its rank's state", func(m *wire.Message) bool {
			states := m.GetReply().GetRanks()
			return len(states) == 1 && states[0].WaitsIn == waitsIn
		})
	}
	st.check(errors.Join(<-ranks[1].fence(), <-outcome))
	each(ranks, (*testRank).finish)
	st.wantSuccess()
}

func TestSurvivors(t *testing.T) {
	st := startStep(t, 2, 1)
	survivor, victim := st.initSurvivor(0), st.initSurvivor(1)
	outcome := survivor.fence()
	victim.die(sigkill)
	const cause = "rank 1 on n2 was killed by signal 9 (SIGKILL)"
	if ev := receive(st, "event", survivor.events); ev.Code != pmix.EventRanksFailed || ev.Infos.Text(pmix.KeyReason) != cause {
		t.Errorf("got event %v", ev)
	}
	st.servers[1].Close()
	_, getErr := survivor.get(1, "port")
	for _, err := range []error{<-outcome, <-survivor.fence(), getErr} {
		if !errors.Is(err, pmix.StatusProcAborted) || !strings.Contains(err.Error(), cause) {
			t.Errorf("waiting on the victim gave %v", err)
		}
	}
	if got := receive(st, "notice", st.reports); got != "gompi: "+cause+"; the other ranks go on" {
		t.Errorf("got %s", got)
	}
	survivor.finish()
	if code, failed := st.close(); code != 137 || !failed || len(st.killed) > 0 {
		t.Errorf("Close gave %d, %v, after %d kills", code, failed, len(st.killed))
	}
	st.wantNoReport()
}

func TestSurvivorsThatAllDieFail(t *testing.T) {
	st := startStep(t, 1, 1)
	st.initSurvivor(0).die(exitStatus(0))
	receive(st, "end of the ranks", st.servers[0].Done())
	if code, failed := st.close(); code != 1 || !failed || !strings.Contains(<-st.reports, "rank 0 on n1 exited without finalizing") {
		t.Errorf("Close gave %d, %v", code, failed)
	}
}

func TestSignalToTheWholeJob(t *testing.T) {
	start := func(t *testing.T, sig syscall.Signal) (*testStep, []*testRank) {
		st := startStep(t, 2, 1)
		ranks := st.initAll()
		for _, s := range st.servers {
			s.Signalled(sig)
		}
		ranks[1].die(syscall.WaitStatus(sig))
		return st, ranks
	}
	t.Run("all die", func(t *testing.T) {
		st, ranks := start(t, syscall.SIGTERM)
		ranks[0].die(syscall.WaitStatus(syscall.SIGTERM))
		st.wantSuccess()
	})
	t.Run("a rank has it before its server", func(t *testing.T) {
		st := startStep(t, 1, 1)
		r := st.init(0)
		st.atOnce(func() {
			r.die(syscall.WaitStatus(syscall.SIGTERM))
			receive(st, "end of the ranks", st.servers[0].Done())
			st.servers[0].Signalled(syscall.SIGTERM)
		})
		st.wantSuccess()
	})
	t.Run("one is left after SIGTERM outside Slurm", func(t *testing.T) {
		st, _ := start(t, syscall.SIGTERM)
		st.wantVerdict("rank 1 on n2 was killed by signal 15 (SIGTERM) while rank 0 waits for it", 143)
	})
	t.Run("one is left", func(t *testing.T) {
		st, _ := start(t, syscall.SIGINT)
		st.wantVerdict("rank 1 on n2 was killed by signal 2 (SIGINT) while rank 0 waits for it", 130)
	})
}

func TestServerDeath(t *testing.T) {
	st := startStep(t, 2, 2)
	st.crash(1) // harmless, until a rank calls init
	defer must(pmix.Dial(st.ctx, st.target(0), nil)).Close()
	st.wantVerdict("gompid on n2 (ranks 2-3) died: it was killed or ran out of memory, or its step daemon is gone; see slurmd.log there", 1)
}

func TestCancelledStepIsNoFault(t *testing.T) {
	st := startStep(t, 2, 1)
	st.initAll()
	st.crash(0)
	st.crash(1)
	st.wantSuccess()
}

func TestAServerMayOutliveItsRanksInACancelledStep(t *testing.T) {
	st := startStep(t, 2, 1)
	st.initAll()[1].die(sigkill)
	closed := make(chan struct{})
	go func() {
		st.servers[1].Close()
		close(closed)
	}()
	st.eventually("the server leaves", func() bool {
		return st.taps[1].hasSent(func(m *wire.Message) bool { return m.GetLeave() != nil })
	})
	st.check(st.taps[1].hangUp())
	st.crash(0)
	receive(st, "end of the server", closed) // which the head has then seen
	st.wantSuccess()
}

func TestFaultThatGetsTheStepKilledIsStillNamed(t *testing.T) {
	st := startStep(t, 2, 1)
	ranks := st.initAll()
	ranks[1].die(exitStatus(3))
	st.headHears(1, "the fault", func(m *wire.Message) bool { return m.GetFault() != nil })
	st.crashSeen(1) // with every server alive, the head would take the kill for the cause
	ranks[0].die(sigkill)
	st.crash(0)
	st.wantVerdict("rank 1 on n2 exited with status 3 without finalizing", 3)
}

func TestNodeThatNeverJoins(t *testing.T) {
	st := startBareHead(t, 2, 1, "GOMPI_PEER_TIMEOUT=2s")
	st.startServer(0)
	st.init(0)
	st.wantVerdict("gompid on n2 (rank 1) has not joined after 2s (GOMPI_PEER_TIMEOUT); check that it starts there and can reach "+must(os.Hostname()), 1)
}

func TestStepWithoutMPIIsNeverFailed(t *testing.T) {
	st := startBareHead(t, 3, 1, "GOMPI_PEER_TIMEOUT=nonsense", "GOMPI_DEBGU=1")
	st.startServer(0)
	st.startServer(1)
	st.crash(1)
	st.exit(0, sigkill)
	st.wantSuccess()
}

func TestNoHeadMattersOnlyAtInit(t *testing.T) {
	st := startBareHead(t, 1, 1)
	st.head.Close()
	st.startServer(0)
	<-st.servers[0].core.Joined()
	st.servers[0].core.Log.Calls.Drain()
	st.wantNoReport()
	must(pmix.Dial(st.ctx, st.target(0), nil)).Close()
	if got := receive(st, "report", st.reports); !strings.HasPrefix(got, "gompi: gompid on n1 cannot join the step's head") {
		t.Errorf("got %s", got)
	}
}

func TestAnyNodeSaysThatItHasNoHead(t *testing.T) {
	for noHead, want := range map[string]string{
		"":        "gompi: gompid on n2 cannot join the step's head",
		"no srun": "gompi: no srun",
	} {
		t.Run(want, func(t *testing.T) {
			st := startBareHead(t, 2, 1)
			st.head.Close()
			cfg := st.serverConfig(1)
			cfg.NoHead = noHead
			st.servers[1] = must(StartServer(cfg))
			st.envs[1] = must(st.servers[1].Register(1, nil, nil))
			must(pmix.Dial(st.ctx, st.target(1), nil)).Close()
			if got := receive(st, "report", st.reports); !strings.HasPrefix(got, want) {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestAServerLetsItsReportOutBeforeItKills(t *testing.T) {
	for name, fail := range map[string]func(*testStep){
		"no head":      func(st *testStep) { must(pmix.Dial(st.ctx, st.target(0), nil)).Close() },
		"host's fault": func(st *testStep) { st.servers[0].Fail("n1 is broken") },
	} {
		t.Run(name, func(t *testing.T) {
			st := startBareHead(t, 1, 1)
			st.head.Close()
			st.startServer(0)
			rank := exec.CommandContext(st.ctx, "sleep", "600")
			if err := errors.Join(rank.Start(), st.servers[0].Watch(0, rank.Process.Pid)); err != nil {
				t.Fatal(err)
			}
			began := time.Now()
			fail(st)
			receive(st, "report", st.reports)
			if err := rank.Wait(); st.ctx.Err() != nil || time.Since(began) < grace.OwnReport {
				t.Errorf("the rank ended after %v: %v", time.Since(began), err)
			}
		})
	}
}

func TestARankDoesNotStartBeforeItsHostKnowsItsProcess(t *testing.T) {
	st := startStep(t, 1, 1)
	done := st.servers[0].Forking(0)
	started := make(chan *testRank)
	go func() { started <- st.init(0) }()
	select {
	case <-started:
		t.Fatal("the rank started while it was being forked")
	case <-time.After(50 * time.Millisecond):
	}
	done()
	receive(st, "the rank's start", started).finish()
	st.wantSuccess()
}

func TestGoReleases(t *testing.T) {
	old := pmix.Announcement{Release: "1.0.0", ProtocolMin: 1, ProtocolMax: 1}
	t.Run("compatible", func(t *testing.T) {
		st := startStep(t, 2, 1)
		each([]*testRank{st.initAs(0, old), st.initAs(1, pmix.Announcement{Release: "2.0.0", ProtocolMin: 1, ProtocolMax: 2})}, (*testRank).finish)
		st.wantSuccess()
	})
	t.Run("incompatible", func(t *testing.T) {
		st := startStep(t, 2, 1)
		st.initAs(1, pmix.Announcement{Release: "3.0.0", ProtocolMin: 2, ProtocolMax: 3})
		st.initAs(0, old)
		st.wantVerdict("rank 0 on n1 uses gompi 1.0.0 (protocol 1), but rank 1 on n2 uses gompi 3.0.0 (protocol 2-3); rebuild the older program", 1)
	})
}
