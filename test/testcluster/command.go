package testcluster

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Cmd is a command to run in the cluster. Only Args is required.
type Cmd struct {
	Args []string
	// Env is added to a clean environment whose PATH has gompi and Slurm.
	Env     []string
	Host    string        // default Head
	User    Account       // default User
	Dir     string        // default Cluster.Home
	Stdin   io.Reader     // default /dev/null
	Timeout time.Duration // default 90 s; the command is then killed

	files []*os.File
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int // the exit code, or 128 plus the signal
	Elapsed        time.Duration
}

// String describes the run for a test's log.
func (r Result) String() string {
	return fmt.Sprintf("exit code %d after %v\n--- stdout\n%s--- stderr\n%s", r.Code, r.Elapsed.Round(time.Millisecond), r.Stdout, r.Stderr)
}

// Process is a command that has been started.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	done           chan struct{} // closed once result and err are set
	result         Result
	err            error
}

// Launch starts a command.
func (c *Cluster) Launch(spec Cmd) (*Process, error) {
	account := cmp.Or(spec.User, User)
	path := c.Prefix + "/bin:" + slurmPath()
	p := &Process{done: make(chan struct{})}
	p.cmd = &exec.Cmd{
		Args: spec.Args,
		Env: append([]string{"PATH=" + path, "HOME=" + c.Home, "USER=" + string(account), "LANG=C.UTF-8",
			"SLURM_CONF=" + c.dir + "/etc/slurm.conf"}, spec.Env...),
		Dir:   cmp.Or(spec.Dir, c.Home),
		Stdin: spec.Stdin, Stdout: &p.stdout, Stderr: &p.stderr, ExtraFiles: spec.files,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: uint32(account.ID()), Gid: uint32(account.ID())}},
		WaitDelay:   5 * time.Second, // for daemons that keep our pipes open
	}
	var started time.Time
	if err := c.Enter(cmp.Or(spec.Host, Head), func() error {
		p.cmd.Path = lookPath(spec.Args[0], path)
		started = time.Now()
		return p.cmd.Start()
	}); err != nil {
		return nil, fmt.Errorf("starting %q: %w", spec.Args, err)
	}
	go p.reap(started, cmp.Or(spec.Timeout, patience))
	return p, nil
}

func lookPath(name, path string) string {
	if !strings.Contains(name, "/") {
		for _, dir := range filepath.SplitList(path) {
			if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return found
			}
		}
	}
	return name
}

func (p *Process) reap(started time.Time, limit time.Duration) {
	defer close(p.done)
	var late atomic.Bool
	timer := time.AfterFunc(limit, func() { late.Store(true); p.kill() })
	defer timer.Stop()
	if err := p.cmd.Wait(); p.cmd.ProcessState == nil {
		p.err = err
		return
	}
	p.result = Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.cmd.ProcessState.ExitCode(), Elapsed: time.Since(started)}
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		p.result.Code = 128 + int(status.Signal())
	}
	if late.Load() {
		p.err = fmt.Errorf("%q was still running after %v: %v", p.cmd.Args, limit, p.result)
	}
}

// kill ends the command's process group.
func (p *Process) kill() {
	if !p.ended() {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	}
}

func (p *Process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal to the command itself.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Stdout returns what the command has written so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the command has written to standard error so far.
func (p *Process) Stderr() string { return queueNotice.ReplaceAllString(p.stderr.String(), "") }

// queueNotice is what srun says if the previous job has not quite released its nodes. No test is about that.
var queueNotice = regexp.MustCompile(`(?m)^(srun|salloc): ([jJ]ob \d+ (queued and waiting for resources|has been allocated resources)|Pending job allocation \d+)\n`)

// Result waits for the command. Running out of time is an error; a non-zero exit code is not.
func (p *Process) Result() (Result, error) {
	<-p.done
	return p.result, p.err
}

// Shell runs a script as root on host, with args as $1 and so on, and returns its
// output. The script stops at the first command that fails, which is an error.
func (c *Cluster) Shell(host, script string, args ...string) (string, error) {
	return c.output(Cmd{Args: append([]string{"sh", "-ec", script, "sh"}, args...), Host: host, User: Root})
}

func (c *Cluster) output(spec Cmd) (string, error) {
	p, err := c.Launch(spec)
	if err != nil {
		return "", err
	}
	r, err := p.Result()
	if r.Code != 0 {
		err = errors.Join(err, fmt.Errorf("%q on %s: %v", spec.Args, cmp.Or(spec.Host, Head), r))
	}
	return r.Stdout, err
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
