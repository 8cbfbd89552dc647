// Package slurmcli runs short commands, such as Slurm's queries, for their output.
package slurmcli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const timeout = 30 * time.Second

// Output runs a command under a time limit.
func Output(ctx context.Context, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return Run(exec.CommandContext(ctx, name, args...))
}

// Run returns what cmd prints. Its error quotes the first line of cmd's own.
func Run(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := bytes.Cut(bytes.TrimSpace(append(exit.Stderr, out...)), []byte("\n"))
		err = fmt.Errorf("%s failed: %s", cmd.Args[0], cmp.Or(string(reason), exit.Error()))
	}
	return strings.TrimSpace(string(out)), err
}
