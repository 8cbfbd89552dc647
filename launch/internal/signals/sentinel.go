package signals

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
)

// exitSignalled, plus a signal, is a shell's exit code for it.
const exitSignalled = 128

// sentinelScript lasts as long as its input. It traps the signals that would not
// end a shell. It must be in wait, since bash runs no trap for WINCH during read.
var sentinelScript = fmt.Sprintf(`ulimit -c 0; exec 3<&0; for n in %d %d %d; do trap "exit $((%d + n))" $n; done; /bin/cat <&3 & wait $!`,
	syscall.SIGQUIT, syscall.SIGURG, syscall.SIGWINCH, exitSignalled)

// StartSentinel keeps an idle child that Slurm cannot tell from a rank, and calls report with
// each signal for the ranks that ends it. Whatever signal does, it starts another. The daemon's own
// signals prove nothing about the ranks': they may have been sent to its process group, or to
// every process named gompi.
func StartSentinel(report func(syscall.Signal)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			sig := runSentinel(ctx)
			if sig < 0 || ctx.Err() != nil {
				return // with no sentinel a signal may be doubled, but none is lost
			}
			if slices.Contains(ForRanks, os.Signal(sig)) {
				report(sig)
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// runSentinel returns the signal that ended one sentinel, or -1.
func runSentinel(ctx context.Context) syscall.Signal {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", sentinelScript)
	cmd.Env = []string{} // a shell acts on some variables
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil {
		return -1
	}
	if err := cmd.Start(); err != nil {
		return -1
	}
	_ = cmd.Wait()
	if cmd.ProcessState == nil {
		return -1
	}
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.ExitStatus() > exitSignalled {
		return syscall.Signal(status.ExitStatus() - exitSignalled)
	}
	return status.Signal()
}
