package doctor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
)

const (
	// queueLimit is how long a job may wait for its nodes.
	queueLimit = 30 * time.Second
	queuePoll  = 500 * time.Millisecond
	// limitReason matches the reasons for which a job waits that name a limit, and not other jobs.
	limitReason = `^(Partition|QOS|Assoc|Max|Account|Invalid)`
)

// A refusal is Slurm's reason for not running a job as it was asked for. A smaller job may do.
type refusal string

func (r refusal) Error() string { return "Slurm refuses the job: " + string(r) }

// allocation is a job of the doctor's. It has a name of its own, by which it can be found and
// cancelled even if salloc is interrupted before it gives the job's number.
type allocation struct{ name string }

func newAllocation() allocation { return allocation{marker + "-" + strings.ToLower(rand.Text()[:8])} }

func (ch *checker) sallocFlags(p *partition, nodes []string, minutes int) []string {
	n := strconv.Itoa(max(len(nodes), p.minNodes)) // Slurm chooses the rest, and they run nothing
	flags := []string{
		"--partition=" + p.name, "--nodelist=" + hostlist.Compress(nodes), "--nodes=" + n, "--ntasks=" + n,
		"--ntasks-per-node=1", "--time=" + strconv.Itoa(minutes),
	}
	if ch.Account != "" {
		flags = append(flags, "--account="+ch.Account)
	}
	if ch.QOS != "" {
		flags = append(flags, "--qos="+ch.QOS)
	}
	return flags
}

// request returns the job's number once it runs. Slurm by default queues a job that breaks a
// limit, and gives the reason only to squeue.
func (a allocation) request(ctx context.Context, flags []string) (job string, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout) // which leaves time for prologs
	defer cancel()
	var stderr bytes.Buffer
	salloc := exec.CommandContext(ctx, "salloc", append(flags, "--no-shell", "--no-bell", "--job-name="+a.name)...)
	salloc.Cancel = func() error { return salloc.Process.Signal(syscall.SIGTERM) }
	salloc.WaitDelay, salloc.Stderr = 10*time.Second, &stderr
	if err := salloc.Start(); err != nil {
		return "", err
	}
	var sallocErr error
	exited := make(chan struct{})
	go func() {
		sallocErr = salloc.Wait()
		close(exited)
	}()
	if err := a.watchQueue(ctx, exited); err != nil {
		cancel()
		<-exited
		return "", err
	}
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("the job's nodes were not ready within %v", stepTimeout)
	case sallocErr != nil:
		return "", refusal(cmp.Or(errorsIn(stderr.String()), sallocErr.Error()))
	}
	job, err = a.show(ctx, "RUNNING", "%A")
	if err == nil && job == "" {
		err = refusal("it ended as soon as it had started")
	}
	return job, err
}

// watchQueue returns nil when salloc has exited, or else why the job is not worth waiting for.
func (a allocation) watchQueue(ctx context.Context, exited <-chan struct{}) error {
	deadline := time.Now().Add(queueLimit)
	for {
		select {
		case <-exited:
			return nil
		case <-time.After(queuePoll):
		}
		reason, err := a.show(ctx, "PENDING", "%r")
		switch {
		case err != nil:
			return err
		case regexp.MustCompile(limitReason).MatchString(reason):
			return refusal(reason)
		case reason != "" && time.Now().After(deadline):
			return fmt.Errorf("the job did not start within %v: %s", queueLimit, reason)
		}
	}
}

// show returns a field of the job if it is in the given state, or else nothing.
func (a allocation) show(ctx context.Context, state, format string) (string, error) {
	return runUnfiltered(ctx, "squeue", append(a.filter(), "--all", "--noheader", "--states="+state, "--format="+format)...)
}

func (a allocation) filter() []string {
	return []string{"--name=" + a.name, "--user=" + strconv.Itoa(os.Getuid())}
}

// release ends the job, if there is one, also after an interrupt.
func (a allocation) release(ctx context.Context) {
	_, _ = runUnfiltered(context.WithoutCancel(ctx), "scancel", a.filter()...) // or else its time limit ends it
}

// errorsIn joins salloc's errors, of which the first may name a limit and the last says what failed.
func errorsIn(output string) string {
	var found []string
	for line := range strings.Lines(output) {
		_, text, isError := strings.Cut(line, "error: ")
		if isError {
			found = append(found, strings.TrimSpace(strings.TrimPrefix(text, "Job submit/allocate failed: ")))
		}
	}
	return strings.Join(found, "; ")
}
