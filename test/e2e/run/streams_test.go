//go:build e2e

package run

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

func TestOutputIsReadToItsEnd(t *testing.T) {
	c := borrow(t)
	const filtered = `exec > >(sleep 2; cat) 2> >(setsid sh -c 'sleep 2; cat'); echo result; echo error >&2`
	c.Run(t, "gompi", "dvm", "start", "--host", "localhost:2").OK(t)
	inDVM := c.Start(t, tc.Cmd{Args: []string{"gompi", "dvm", "run", "bash", "-c", filtered}})
	wantLines(t, c.Run(t, gompiRun("-n", "1", "bash", "-c", filtered)...), "result", "error")
	wantLines(t, inDVM.Wait(t), "result", "error", "result", "error")
	c.Run(t, "gompi", "dvm", "stop").OK(t)
}

func TestAProcessThatHoldsTheOutputIsExplained(t *testing.T) {
	c := borrow(t)
	p := c.Start(t, tc.Cmd{Args: gompiRun("-n", "3", "sh", "-c", `[ $PMI_RANK = 0 ] || sleep 600 &`)})
	p.WaitOutput(t, "gompi: waiting for a process that ranks 1-2 on head left running", 1)
	_ = p.Signal(syscall.SIGTERM)
	p.Wait(t).OK(t)
}

func TestAFailedJobDoesNotWaitForItsOutput(t *testing.T) {
	c := borrow(t)
	local := c.Start(t, tc.Cmd{Args: gompiRun("-n", "1", "sh", "-c", `setsid sleep 600 & exit 3`)})
	// The last rank fails, and the first, on another host, leaves a process running.
	const apart = `case $PMI_RANK in 0) sleep 600 & ;; 3) exit 3; esac`
	remote := c.Start(t, tc.Cmd{Args: slices.Concat(salloc, gompiRun("sh", "-c", apart))})
	for _, p := range []*tc.Process{local, remote} {
		if r := p.Wait(t); r.Code != 3 || strings.Count(r.Stderr, "may be incomplete") != 1 || !strings.Contains(r.Stderr, "the output of rank 0 on ") {
			t.Errorf("want exit code 3 and a notice, got %v", r)
		}
	}
}

func TestOutputOfAKilledJob(t *testing.T) {
	c := borrow(t)
	c.Run(t, "gompi", "dvm", "start").OK(t)
	// The writer leaves the rank's process group and loses its parent, or it would be killed with the rank.
	const script = `(setsid sh -c 'printf "ready\nhalf"; sleep 600' &); echo orphaned >&2; exec sleep 600`
	p := c.Start(t, tc.Cmd{Args: []string{"gompi", "dvm", "run", "-n", "1", "sh", "-c", script}})
	p.WaitOutput(t, "ready", 1)
	p.WaitOutput(t, "orphaned", 1)
	c.Run(t, "gompi", "dvm", "stop").OK(t)
	r := p.Wait(t)
	if r.Code != 1 || r.Stdout != "ready\nhalf" || !strings.Contains(r.Stderr, "gompi: the output of rank 0 on head may be incomplete") {
		t.Errorf("with a writer that outlives the kill: %v", r)
	}
}

func TestOutputOfAFrozenHost(t *testing.T) {
	c := borrow(t)
	const script = `trap "echo interrupted" INT; echo ready; while :; do sleep 600 >&- 2>&- & wait; done`
	p := c.Start(t, tc.Cmd{Args: gompiRun("-n", "1", "sh", "-c", script)})
	p.WaitOutput(t, "ready", 1)
	_ = p.Signal(syscall.SIGINT)
	p.WaitOutput(t, "interrupted", 1)
	daemon := process(t, c, tc.Head, "daemon")
	// A second SIGINT that comes at once counts as a copy of the first.
	c.Root(t, tc.Head, `kill -STOP "$1"; until grep -q "^State:.T" "/proc/$1/status"; do sleep 0.05; done; sleep 0.5`, daemon)
	_ = p.Signal(syscall.SIGINT)
	p.WaitOutput(t, "gompi: the output of rank 0 on head may be incomplete: the daemon there does not answer", 1)
	c.Root(t, tc.Head, `kill -CONT "$1" || true`, daemon)
	wantFault(t, p.Wait(t), 130)
}

func TestLostStreamsAreReported(t *testing.T) {
	c := borrow(t)
	for _, test := range []struct {
		script string
		code   int
		parts  []string
	}{
		{`gompi run -n 2 yes | head -1`, 141, []string{"output is incomplete", "broken pipe"}},
		{`exec > >(true); wait $!; gompi run -n 1 printf x`, 141, []string{"output is incomplete", "broken pipe"}},
		{`gompi run -n 2 echo x >/dev/full`, 1, []string{"output is incomplete", "no space left"}},
		{`gompi run -n 1 cat </`, 1, []string{"input is incomplete", "is a directory"}},
		{`gompi run --version >/dev/full`, 1, []string{"output is incomplete", "no space left"}},
	} {
		wantFault(t, c.Run(t, "bash", "-o", "pipefail", "-c", test.script), test.code, test.parts...)
	}
	if r := c.Run(t, "sh", "-c", "gompi run -n 1 sh -c 'echo x >&2' 2>/dev/full"); r.Code != 1 {
		t.Errorf("with errors lost: %v", r)
	}
}
