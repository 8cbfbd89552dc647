package suite

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/test/benchproto"
)

// A job is a running program that times operations on request.
type job struct {
	name  string
	pids  []int // of its tasks, on their own nodes
	dead  bool  // it failed, and has been ended
	stdin io.WriteCloser
	pipe  *os.File
	lines *bufio.Scanner
	// end waits for the program to finish, for at most the given time, and adds its error output to cause.
	end func(limit time.Duration, cause error) error
}

// startJob returns once every task is ready, and has confirmed the layout: a library that misses its launcher runs
// as many jobs of size 1, and one that takes two nodes for one would not use the network.
func startJob(c command, l layout) (*job, error) {
	j, err := spawn(c)
	if err != nil {
		return nil, err
	}
	if err := j.readLines(l.ranks, hangLimit, func(line string) error {
		r, err := benchproto.ParseReady(line)
		if err != nil {
			return errOtherLine
		}
		if r.Size != l.ranks || r.LocalSize != l.ranks/l.nodes {
			return fmt.Errorf("sees %d ranks, %d of them on its node, in a job of %v", r.Size, r.LocalSize, l)
		}
		j.pids = append(j.pids, r.PID)
		return nil
	}); err != nil {
		return nil, j.end(0, fmt.Errorf("at start-up: %w", err))
	}
	return j, nil
}

func spawn(c command) (*job, error) {
	ctx, cancel := context.WithCancel(context.Background())
	cmd, stderr := c.prepare(ctx)
	j := &job{name: c.name}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		j.stdin, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	j.pipe, j.lines = stdout.(*os.File), bufio.NewScanner(stdout)
	j.end = func(limit time.Duration, cause error) error {
		defer cancel()
		j.dead = true
		j.stdin.Close()
		defer time.AfterFunc(limit, cancel).Stop()
		cause = cmp.Or(cause, cmd.Wait())
		if cause != nil {
			return withOutput(cause, stderr)
		}
		return nil
	}
	return j, nil
}

// errOtherLine marks a line that is not part of the conversation, such as a library's warning.
var errOtherLine = errors.New("not a task's line")

func (j *job) readLines(count int, limit time.Duration, take func(string) error) error {
	if err := j.pipe.SetReadDeadline(time.Now().Add(limit)); err != nil {
		return err
	}
	for count > 0 {
		if !j.lines.Scan() {
			if errors.Is(j.lines.Err(), os.ErrDeadlineExceeded) {
				return fmt.Errorf("no answer in %v", limit)
			}
			return errors.New("ended early")
		}
		if err := take(j.lines.Text()); err == nil {
			count--
		} else if !errors.Is(err, errOtherLine) {
			return err
		}
	}
	return nil
}

// ask returns the slowest task's time and all tasks' allocations. After an error the job is dead.
func (j *job) ask(cmd benchproto.Command) (benchproto.Done, error) {
	var all benchproto.Done
	_, err := fmt.Fprintln(j.stdin, cmd)
	if err == nil {
		err = j.readLines(len(j.pids), hangLimit, func(line string) error {
			d, err := benchproto.ParseDone(line)
			if err != nil {
				return errOtherLine
			}
			if d.Wrong {
				return errors.New("wrong result")
			}
			all.Seconds = max(all.Seconds, d.Seconds)
			all.Allocations += d.Allocations
			return nil
		})
	}
	if err != nil {
		return all, j.end(0, fmt.Errorf("%s of %d bytes: %w", cmd.Operation, cmd.Bytes, err))
	}
	return all, nil
}

// withJobs starts the commands together, calls use with those that came up, in order, and ends them.
func (s *session) withJobs(l layout, commands []command, use func([]*job)) {
	s.logf("starting %v", l)
	jobs := make([]*job, len(commands))
	var group sync.WaitGroup
	for i, c := range commands {
		group.Go(func() {
			var err error
			jobs[i], err = startJob(c, l)
			if err != nil {
				s.fail(fmt.Sprintf("%s, %v", c.name, l), err)
			}
		})
	}
	group.Wait()
	jobs = slices.DeleteFunc(jobs, func(j *job) bool { return j == nil })
	use(jobs)
	for _, j := range jobs {
		if !j.dead {
			group.Go(func() { s.finish(j, l) })
		}
	}
	group.Wait()
}

// finish ends a job that has been measured. Only gompi must exit cleanly: some peers hang in MPI_Finalize.
func (s *session) finish(j *job, l layout) {
	if j.name != Ours {
		_ = j.end(5*time.Second, nil)
		return
	}
	if err := j.end(hangLimit, nil); err != nil {
		s.fail(fmt.Sprintf("%s, %v, at exit", j.name, l), err)
	}
}
