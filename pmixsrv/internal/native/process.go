package native

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/sampler"
)

const (
	// SamplerArgument is the first argument of a program that is to be a sampler.
	SamplerArgument = "--gompi-sampler"
	ptraceArgument  = "ptrace"
	// exitLimit is how long a sampler has to exit before it is killed.
	exitLimit = 5 * time.Second
	maxAnswer = 32 << 20
)

// ServeSampler is the sampler's process, given the arguments after SamplerArgument.
func ServeSampler(args []string) { sampler.Serve(len(args) > 0 && args[0] == ptraceArgument) }

// process is a sampler as its server sees it.
type process struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  io.ReadCloser
	ptrace   bool
}

// StartSampler runs this program again as a sampler. If ptrace is set, it may stop ranks where perf is refused.
func StartSampler(environ []string, ptrace bool) (Sampler, error) {
	cmd := exec.Command("/proc/self/exe", SamplerArgument) // the same release, even after an upgrade
	if ptrace {
		cmd.Args = append(cmd.Args, ptraceArgument)
	}
	cmd.Args[0] = sampler.Name
	cmd.Env = environ
	requests, requestsErr := cmd.StdinPipe()
	answers, answersErr := cmd.StdoutPipe()
	err := cmp.Or(requestsErr, answersErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("the sampler cannot start: %w", err)
	}
	return &process{cmd, requests, answers, ptrace}, nil
}

// Ask hangs up if ctx ends first.
func (p *process) Ask(ctx context.Context, request sampler.Request) (sampler.Answer, error) {
	defer context.AfterFunc(ctx, p.hangUp)()
	var answer sampler.Answer
	err := json.NewEncoder(p.requests).Encode(request)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(p.answers, maxAnswer)).Decode(&answer)
	}
	if err != nil {
		return sampler.Answer{}, fmt.Errorf("the sampler gave no answer: %w", cmp.Or(ctx.Err(), err))
	}
	return answer, nil
}

func (p *process) hangUp() {
	_ = p.requests.Close()
	_ = p.answers.Close()
}

// Close does not wait: a sampler may be stuck on a file server.
func (p *process) Close() {
	p.hangUp()
	kill := time.AfterFunc(exitLimit, func() {
		if !p.ptrace { // or it may yet have to take its breakpoints away
			_ = p.cmd.Process.Kill()
		}
	})
	go func() {
		_ = p.cmd.Wait()
		kill.Stop()
	}()
}
