package pmixsrv

import (
	"sync/atomic"
	"syscall"
	"testing"
)

// A host passes signals on from a goroutine that may outlast the server.
func TestASignalCountsUntilTheServerHasClosed(t *testing.T) {
	st := startBareHead(t, 1, 1)
	var summary atomic.Pointer[Summary]
	cfg := st.serverConfig(0)
	cfg.WantSummary, cfg.Summarize = true, summary.Store
	s := must(StartServer(cfg))
	st.servers[0] = s
	receive(st, "join", s.core.Joined())
	must(s.Register(0, nil, nil))
	st.exit(0, syscall.WaitStatus(syscall.SIGINT))
	receive(st, "end of the last rank", s.Done())

	s.Signalled(syscall.SIGINT)
	s.Close()
	s.Signalled(syscall.SIGTERM)
	if got, want := summary.Load().Cause, "the step was sent SIGINT"; got != want {
		t.Errorf("the summary says %q, want %q", got, want)
	}
}

func TestAnExitMayBeSeenBeforeItsFinalize(t *testing.T) {
	st := startBareHead(t, 1, 1)
	var summary atomic.Pointer[Summary]
	cfg := st.serverConfig(0)
	cfg.WantSummary, cfg.Summarize = true, summary.Store
	s := must(StartServer(cfg))
	st.servers[0] = s
	st.envs[0] = must(s.Register(0, nil, nil))
	rank := st.init(0)
	st.exit(0, exitStatus(1))
	st.check(rank.Finalize(st.ctx))
	receive(st, "end of the last rank", s.Done())

	s.Close()
	if got, want := summary.Load().Cause, "rank 0 on n1 exited with status 1"; got != want {
		t.Errorf("the summary says %q, want %q", got, want)
	}
}
