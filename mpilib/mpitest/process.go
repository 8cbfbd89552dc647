//go:build linux && !gompi_portable

package mpitest

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/job/detect"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess/client"
)

// The descriptors that a rank's process inherits.
const (
	pmiFD = 3 + iota
	inquiryFD
)

// failedLine is how a rank says that its test has failed, before it closes its session.
const failedLine = "--- FAIL: this rank of mpitest"

// patience bounds the wait for an answer, and for output held open by a rank's own child.
const patience = 5 * time.Second

// startDir is where the test binary started, before any test could leave it.
var startDir, _ = os.Getwd()

// process is one rank of RunProcesses, as the original process sees it.
type process struct {
	cmd              *exec.Cmd
	output           bytes.Buffer
	pmi, inquiries   net.Conn
	killed, finished atomic.Bool

	mu      sync.Mutex // one inquiry at a time
	answers *gob.Decoder
	asked   bool // an inquiry is unanswered
}

func startProcess(flags []string, call string, rank, size, node int) (*process, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(binary, flags...)}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = startDir, &p.output, &p.output, patience
	p.cmd.Env = append(p.cmd.Environ(),
		callVariable+"="+call, "GOMPI_ESS=standalone", pmix.EnvNamespace+"=", // whatever launched the test
		fmt.Sprint("PMI_FD=", pmiFD), fmt.Sprint("PMI_RANK=", rank), fmt.Sprint("PMI_SIZE=", size),
		fmt.Sprint(detect.HostVariable, "=n", node),
		"GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	p.pmi, err = p.inherit()
	if err == nil {
		p.inquiries, err = p.inherit()
	}
	if err == nil {
		p.answers, err = gob.NewDecoder(p.inquiries), p.cmd.Start()
	}
	for _, theirs := range p.cmd.ExtraFiles {
		_ = theirs.Close()
	}
	if err != nil {
		p.hangUp()
		return nil, err
	}
	return p, nil
}

// inherit gives the process its next descriptor, a socket, and returns the other end.
func (p *process) inherit() (net.Conn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, os.NewFile(uintptr(pair[0]), "theirs"))
	return socketConn(os.NewFile(uintptr(pair[1]), "ours"))
}

func socketConn(socket *os.File) (net.Conn, error) {
	defer socket.Close()
	return net.FileConn(socket)
}

func (p *process) hangUp() {
	for _, conn := range []net.Conn{p.pmi, p.inquiries} {
		if conn != nil {
			_ = conn.Close()
		}
	}
}

// wait serves the process until it exits. Being killed by the test is no failure of its own.
func (p *process) wait(store *client.Store) error {
	finalized := make(chan bool, 1)
	go func() { finalized <- store.Serve(p.pmi) == nil }()
	err := p.cmd.Wait()
	p.hangUp()
	p.finished.Store(true)
	switch {
	case strings.Contains(p.output.String(), failedLine):
		return errors.New("its test failed")
	case p.killed.Load() && !p.cmd.ProcessState.Exited():
		return nil
	case !<-finalized && err == nil:
		return errors.New("it exited without finishing the test")
	}
	return err
}

func (p *process) kill() error {
	p.killed.Store(true)
	if err := p.cmd.Process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// activity shows a process that does not answer as running.
func (p *process) activity() (s stall.Activity) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.inquiries.SetDeadline(time.Now().Add(patience))
	if !p.asked {
		_, _ = p.inquiries.Write([]byte{0}) // if this fails, so does the read
	}
	p.asked = p.answers.Decode(&s) != nil
	if p.asked {
		return stall.Activity{Finished: p.finished.Load()}
	}
	return s
}

// chatter matches the testing package's own lines.
var chatter = regexp.MustCompile(`(?m)^( *(=== [A-Z]+ |--- [A-Z]+: ).*|PASS|FAIL|coverage: .*)\n`)

// transcript is what the process printed. It is valid after wait.
func (p *process) transcript() string { return chatter.ReplaceAllString(p.output.String(), "") }
