package sampler

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/probe"
)

type sampler struct {
	prober    *probe.Prober
	inspector *probe.Prober // for gompi inspect, which may always use ptrace
	watch     *watch

	mu    sync.Mutex // guards files, and all that comes from it
	files *unwind.Files
	// asleep holds the last look's sleeping threads. One whose CPU time is still the same has not moved.
	asleep map[probe.Thread]*thread
}

// Serve answers requests from standard input on standard output. If ptrace is set, it may stop
// ranks where perf is refused.
func Serve(ptrace bool) {
	settle(ptrace)
	s := &sampler{prober: probe.New(ptrace), watch: &watch{}, files: unwind.NewFiles(), asleep: map[probe.Thread]*thread{}}
	s.inspector = s.prober
	if !ptrace {
		s.inspector = probe.New(true)
		defer s.inspector.Close()
	}
	defer s.prober.Close()

	// The input's end must end the process even while an answer is stuck on a file server.
	requests := make(chan Request, 1)
	go func() {
		out := json.NewEncoder(os.Stdout)
		for request := range requests {
			_ = out.Encode(s.answer(request)) // it fails only once the input has ended too
		}
	}()
	in := json.NewDecoder(os.Stdin)
	for {
		var request Request
		if in.Decode(&request) != nil {
			return
		}
		requests <- request
	}
}

// settle keeps this process out of the job's way. Each step is only a courtesy, so errors are dropped.
func settle(ptrace bool) {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(100) // whatever the job's GOGC says
	// Slurm sends the job's signals to every process of the step.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGTERM, syscall.SIGPIPE)
	_ = os.WriteFile("/proc/self/comm", []byte(Name), 0)
	// If the job runs out of memory this process goes first, unless that would leave ptrace's breakpoints set.
	if !ptrace {
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	}
}

func (s *sampler) answer(request Request) Answer {
	ctx, cancel := context.WithTimeout(context.Background(), request.Limit)
	defer cancel()
	var answer Answer
	var err error
	switch request.Action {
	case Describe:
		answer.Found = s.describe(ctx, request.Ranks, request.Query)
	case Disarm:
		s.disarm(ctx, request.Ranks)
	case Watch:
		answer, err = s.startWatch(ctx, request.Ranks)
	case Check, Recheck:
		answer, err = s.check(ctx, request)
	}
	if err != nil {
		return Answer{Failure: &Failure{Text: err.Error(), FileServer: errors.Is(err, errFileServer)}}
	}
	return answer
}
