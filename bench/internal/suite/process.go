package suite

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// hangLimit is how long a program may take to start, answer or exit before it counts as hung. It is long
// because ranks that poll are thousands of times slower on a loaded machine. Tests shorten it.
var hangLimit = 2 * time.Minute

// prepare returns the command ready to start. When ctx ends it gets SIGTERM, on which srun ends its step.
func (c command) prepare(ctx context.Context) (*exec.Cmd, *bytes.Buffer) {
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	cmd.Env = append(os.Environ(), c.env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	stderr := new(bytes.Buffer)
	cmd.Stderr = stderr
	return cmd, stderr
}

// output runs the command to its end, and returns what it printed and how many seconds it took.
func (c command) output() (string, float64, error) {
	if c.gompid != "" {
		if err := switchServer(c.gompid); err != nil {
			return "", 0, err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	cmd, stderr := c.prepare(ctx)
	start := time.Now()
	out, err := cmd.Output()
	seconds := time.Since(start).Seconds()
	if ctx.Err() != nil {
		err = fmt.Errorf("still running after %v", hangLimit)
	}
	if err != nil {
		return "", 0, withOutput(err, stderr)
	}
	return string(out), seconds, nil
}

func withOutput(err error, stderr *bytes.Buffer) error {
	return fmt.Errorf("%w\n%.2000s", err, strings.TrimSpace(stderr.String()))
}
