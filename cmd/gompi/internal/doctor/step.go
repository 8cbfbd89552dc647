package doctor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/cmd/internal/fabric"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
)

const (
	// stepTimeout covers waiting for the step and the work itself.
	stepTimeout = 2 * time.Minute
	// Tasks answer in lines of "marker NODE more|end TEXT". Slurm cuts lines at 1 KiB and may then mix them.
	marker      = "gompi-doctor"
	pieceSize   = 600
	maxReplyLen = 1 << 20
)

// reply is one message from a task to the doctor.
type reply struct {
	Broken   bool              `json:",omitempty"` // the node has no gompi that runs
	Facts    *facts            `json:",omitempty"`
	Endpoint string            `json:",omitempty"`
	NoListen string            `json:",omitempty"`
	Failed   map[string]string `json:",omitempty"` // why each host could not be reached
	Latency  float64           `json:",omitempty"`
	Link     *fabric.Link      `json:",omitempty"`
	Rank     int               `json:",omitempty"`
}

func (r reply) send(w io.Writer) error {
	text, err := json.Marshal(r)
	for err == nil && len(text) > 0 {
		piece, state := text, "end"
		if len(text) > pieceSize {
			piece, state = text[:pieceSize], "more"
		}
		text = text[len(piece):]
		_, err = fmt.Fprintf(w, "%s %s %s %s\n", marker, os.Getenv("SLURMD_NODENAME"), state, piece)
	}
	return err
}

// nodeGroup is a set of nodes that one job holds.
type nodeGroup struct {
	job   string
	nodes []*Host
}

func (g nodeGroup) srunFlags(mpi string) []string {
	n := strconv.Itoa(len(g.nodes))
	return []string{
		"--mpi=" + mpi, "--jobid=" + g.job, "--job-name=" + marker, "--nodes=" + n, "--ntasks=" + n, "--ntasks-per-node=1",
		"--nodelist=" + hostlist.Compress(names(g.nodes)), "--overlap", "--immediate=30", "--quiet",
		"--export=ALL", "--kill-on-bad-exit=0", "--wait=0",
	}
}

// step is an srun whose tasks the doctor talks to.
type step struct {
	cmd    *exec.Cmd
	cancel context.CancelFunc
	stdin  io.WriteCloser
	lines  *bufio.Scanner
	stderr bytes.Buffer
	pieces map[string]string
}

// withGompi runs gompi on a node: this host's copy if it is there, or else the one on PATH.
const withGompi = `gompi=$1; shift; [ -x "$gompi" ] || gompi=gompi
"$gompi" "$@" || echo "` + marker + ` $SLURMD_NODENAME end {\"Broken\":true}"`

func (ch *checker) startStep(ctx context.Context, flags []string, args ...string) (*step, error) {
	s := &step{pieces: map[string]string{}}
	ctx, s.cancel = context.WithTimeout(ctx, stepTimeout)
	s.cmd = exec.CommandContext(ctx, "srun", slices.Concat(flags, []string{"/bin/sh", "-c", withGompi, "sh", ch.self}, args)...)
	s.cmd.Cancel = func() error { return s.cmd.Process.Signal(syscall.SIGTERM) } // so that srun ends its step
	s.cmd.WaitDelay, s.cmd.Stderr = 10*time.Second, &s.stderr
	// These would change the shape of the step or of its output.
	s.cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SLURM_UNBUFFEREDIO"}, name)
	})
	stdout, err := s.cmd.StdoutPipe()
	if err == nil {
		s.lines = bufio.NewScanner(stdout)
		s.stdin, err = s.cmd.StdinPipe()
	}
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		s.cancel()
	}
	return s, err
}

// send passes a message to every task. A step that has ended shows in collect.
func (s *step) send(o request) { _ = json.NewEncoder(s.stdin).Encode(o) }

// collect returns the next reply of each of count nodes, or fewer if the step ends.
func (s *step) collect(count int) map[string]reply {
	replies := map[string]reply{}
	for len(replies) < count && s.lines.Scan() {
		f := strings.SplitN(s.lines.Text(), " ", 4)
		if len(f) != 4 || f[0] != marker || len(s.pieces[f[1]]) > maxReplyLen {
			continue // a prolog's output
		}
		node := f[1]
		s.pieces[node] += f[3]
		if f[2] == "end" {
			var r reply
			if json.Unmarshal([]byte(s.pieces[node]), &r) != nil {
				r.Broken = true
			}
			replies[node] = r
			delete(s.pieces, node)
		}
	}
	return replies
}

// finish waits for srun, and returns the line that best explains any failure.
func (s *step) finish() string {
	defer s.cancel()
	_ = s.stdin.Close()
	for s.lines.Scan() {
	}
	err := s.cmd.Wait()
	lines := strings.Split(strings.TrimSpace(s.stderr.String()), "\n")
	ours := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "gompi: ") })
	return cmp.Or(lines[max(ours, 0)], errorText(err), "it gave no reason")
}
