package server

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
)

// process is the operating system's side of a rank.
type process struct {
	pid         int
	forked      chan struct{}        // while the process is being started; closed once pid is set, or the start has failed
	watched     *procwatch.Process   // nil until the host names the process, or if it was gone by then
	aborters    []*procwatch.Process // stopped, and due to be killed
	task        procwatch.TaskCgroup // only if the rank lasts until that is empty
	exited      bool
	status      syscall.WaitStatus
	statusKnown bool
}

// forking holds back the rank's connections until done is called, without the mutex. A
// process can connect before its parent knows its id, which the server needs to find the program.
func (r *Rank) forking() (done func()) {
	forked := make(chan struct{})
	r.forked = forked
	return func() { close(forked) }
}

// Forked returns nil, or a channel to wait on because the rank's process is still being started.
func (r *Rank) Forked() <-chan struct{} {
	if r.pid != 0 {
		return nil
	}
	return r.forked
}

func (r *Rank) watch(pid int) error {
	r.pid = pid
	if r.gone || r.server.closed {
		return nil
	}
	watched, err := procwatch.Open(pid)
	if errors.Is(err, syscall.ESRCH) {
		r.processExited()
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot watch %v: %w", r, err)
	}
	r.watched = watched
	go func() {
		if watched.Wait() {
			r.server.mu.Do(r.processExited)
		}
	}()
	if r.server.killing {
		r.kill()
	}
	return nil
}

// processExited ends the rank, unless it goes on in a process that this one has left behind.
func (r *Rank) processExited() {
	programDied := r.Running() && (!r.connected || r.caller.PID == r.pid)
	orphan := r.task.Orphan()
	if orphan == 0 || programDied || r.exited {
		r.noteExit()
		return
	}
	if r.watched != nil {
		r.watched.Close()
		r.watched = nil
	}
	if err := r.watch(orphan); err != nil {
		r.Logf(steplog.Trouble, "%v", err)
		r.noteExit()
	}
}

// kill ends a rank with what it has started. A script goes last: once it is dead, slurmstepd
// may kill this server, and proctrack/linuxproc can no longer find the script's children.
func (p *process) kill() {
	if p.watched == nil || p.watched.Exited() {
		p.killAborters()
		return
	}
	p.watched.Signal(syscall.SIGSTOP) // or a script would go on to its next command
	procwatch.KillDescendants(p.pid)
	p.killAborters()
	p.watched.Signal(syscall.SIGKILL)
}

func (r *Rank) freeResources() {
	r.killAborters()
	if r.watched != nil {
		r.watched.Close()
	}
	for _, c := range r.closers {
		_ = c.Close()
	}
}

// findStatus learns how the process ended, though it is not this one's child.
func (p *process) findStatus() {
	if p.exited && !p.statusKnown && p.watched != nil {
		p.status, p.statusKnown = p.watched.Status()
	}
}

// findEarlyStatus is for a report that cannot wait until the process has finished exiting.
func (p *process) findEarlyStatus() {
	if !p.statusKnown && p.watched != nil {
		p.status, p.statusKnown = p.watched.EarlyStatus()
	}
}

func (p *process) stopped() bool {
	stat, _ := procwatch.ReadStat(p.pid)
	return stat.Stopped
}
