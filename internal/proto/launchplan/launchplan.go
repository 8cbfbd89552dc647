// Package launchplan is how gompi asks a launcher plugin for the commands that start daemons.
//
// The plugin library is linked only into a helper, gompi-plugin-host, because starting it takes
// a quarter of the time that a gompi command needs. Ask runs the helper, and Answer is the helper's
// side. The two are installed together, and are of one release.
package launchplan

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
)

// Host is the helper's file name.
const Host = "gompi-plugin-host"

// Request is launcher.Request.
type Request struct {
	Hosts  []string
	Daemon []string
}

// Command is launcher.Command.
type Command struct {
	Hosts       []string
	Argv        []string
	TicketInEnv bool
}

// message is a Request or a Command in JSON, whose strings could hold only UTF-8.
type message struct {
	Hosts, Words [][]byte
	TicketInEnv  bool
}

// answer is the helper's output. It holds the error too, since the plugin library logs to standard error.
type answer struct {
	Commands []message
	Error    []byte
}

// Ask has the helper at host put req to the plugin at path.
func Ask(ctx context.Context, host, path string, req Request) ([]Command, error) {
	// The user's TMPDIR may be missing, or too long for a socket's address.
	sockets, err := os.MkdirTemp("/tmp", "gompi-launcher-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(sockets)
	question, _ := json.Marshal(message{Hosts: execargs.Bytes(req.Hosts), Words: execargs.Bytes(req.Daemon)}) // cannot fail
	cmd := exec.CommandContext(ctx, host, path, sockets)
	cmd.Stdin, cmd.SysProcAttr = bytes.NewReader(question), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	var got answer
	if err == nil {
		err = json.Unmarshal(output, &got)
	}
	if err != nil {
		return nil, fmt.Errorf("%s failed: %w", host, err)
	}
	if got.Error != nil {
		return nil, errors.New(string(got.Error))
	}
	commands := make([]Command, len(got.Commands))
	for i, m := range got.Commands {
		commands[i] = Command{execargs.Strings(m.Hosts), execargs.Strings(m.Words), m.TicketInEnv}
	}
	return commands, nil
}

// Answer reads a request from in, and writes what plan makes of it, or its error, to out.
func Answer(in io.Reader, out io.Writer, plan func(Request) ([]Command, error)) error {
	var question message
	if err := json.NewDecoder(in).Decode(&question); err != nil {
		return fmt.Errorf("cannot read gompi's request: %w", err)
	}
	commands, err := plan(Request{execargs.Strings(question.Hosts), execargs.Strings(question.Words)})
	if err != nil {
		return json.NewEncoder(out).Encode(answer{Error: []byte(strings.TrimSpace(err.Error()))})
	}
	messages := make([]message, len(commands))
	for i, c := range commands {
		messages[i] = message{execargs.Bytes(c.Hosts), execargs.Bytes(c.Argv), c.TicketInEnv}
	}
	return json.NewEncoder(out).Encode(answer{Commands: messages})
}
