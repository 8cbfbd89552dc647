package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// Limits on py-spy.
const (
	pythonTimeout   = 10 * time.Second
	maxPythonOutput = 4 << 20
	maxPythonError  = 4 << 10
	maxPythonFrames = 256 // of one thread
)

// PythonThread is a thread of a Python interpreter.
type PythonThread struct {
	TID    int           `json:"os_thread_id"` // 0 if py-spy cannot tell, as before Python 3.11
	Name   string        `json:"thread_name"`  // such as "MainThread", or empty
	Frames []PythonFrame `json:"frames"`       // the innermost first
}

// PythonFrame is a call of a Python function. Its strings are the job's own text.
type PythonFrame struct {
	Function string `json:"name"`
	File     string `json:"filename"`
	Line     int    `json:"line"`
}

// PythonFrames asks py-spy for a process's Python stacks, which does not stop it.
// It returns nil, nil if py-spy is not on PATH, and an error if the process is not Python.
func PythonFrames(ctx context.Context, pid int) ([]PythonThread, error) {
	ctx, cancel := context.WithTimeout(ctx, pythonTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "py-spy", "dump", "--nonblocking", "--json", "--pid", strconv.Itoa(pid))
	if cmd.Err != nil {
		return nil, nil
	}
	stdout, stderr := &firstBytes{limit: maxPythonOutput + 1}, &firstBytes{limit: maxPythonError}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	// py-spy opens the interpreter's files, so on a dead file server it may outlive even SIGKILL.
	threads, err := within(ctx, func() ([]PythonThread, error) {
		err := cmd.Run()
		if err == nil {
			return parsePython(stdout.data)
		}
		reason, _, _ := strings.Cut(string(stderr.data), "\n")
		if reason != "" {
			err = errors.New(strings.TrimPrefix(reason, "Error: "))
		}
		return nil, err
	})
	if err != nil {
		return nil, fmt.Errorf("py-spy: %w", cmp.Or(ctx.Err(), err))
	}
	return threads, nil
}

func parsePython(output []byte) ([]PythonThread, error) {
	if len(output) > maxPythonOutput {
		return nil, fmt.Errorf("its output is longer than %d bytes", maxPythonOutput)
	}
	var threads []PythonThread
	if err := json.Unmarshal(output, &threads); err != nil {
		return nil, fmt.Errorf("cannot parse its output: %w", err)
	}
	threads = threads[:min(len(threads), MaxThreads)]
	for i, t := range threads {
		threads[i].Frames = t.Frames[:min(len(t.Frames), maxPythonFrames)]
	}
	return threads, nil
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct {
	limit int
	data  []byte
}

func (f *firstBytes) Write(p []byte) (int, error) {
	f.data = append(f.data, p[:min(len(p), f.limit-len(f.data))]...)
	return len(p), nil
}
