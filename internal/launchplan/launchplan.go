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

	"github.com/gompi-hpc/gompi/internal/texts"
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

// Ask has the helper at host put req to the plugin at path.
func Ask(ctx context.Context, host, path string, req Request) ([]Command, error) {
	// The user's TMPDIR may be missing, or too long for a socket's address.
	sockets, err := os.MkdirTemp("/tmp", "gompi-launcher-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(sockets)
	question, _ := json.Marshal(message{Hosts: texts.Bytes(req.Hosts), Words: texts.Bytes(req.Daemon)}) // cannot fail
	cmd := exec.CommandContext(ctx, host, path, sockets)
	cmd.Stdin, cmd.SysProcAttr = bytes.NewReader(question), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	answer, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return nil, errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	var messages []message
	if err == nil {
		err = json.Unmarshal(answer, &messages)
	}
	if err != nil {
		return nil, fmt.Errorf("%s failed: %w", host, err)
	}
	commands := make([]Command, len(messages))
	for i, m := range messages {
		commands[i] = Command{texts.Strings(m.Hosts), texts.Strings(m.Words), m.TicketInEnv}
	}
	return commands, nil
}

// Answer reads a request from in, and writes what plan makes of it to out.
func Answer(in io.Reader, out io.Writer, plan func(Request) ([]Command, error)) error {
	var question message
	if err := json.NewDecoder(in).Decode(&question); err != nil {
		return fmt.Errorf("cannot read gompi's request: %w", err)
	}
	commands, err := plan(Request{texts.Strings(question.Hosts), texts.Strings(question.Words)})
	if err != nil {
		return err
	}
	messages := make([]message, len(commands))
	for i, c := range commands {
		messages[i] = message{texts.Bytes(c.Hosts), texts.Bytes(c.Argv), c.TicketInEnv}
	}
	return json.NewEncoder(out).Encode(messages)
}
