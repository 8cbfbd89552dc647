package daemon

import (
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/gompi-hpc/gompi/launch/internal/signals"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// relaySignals gives every job the signals that are sent on this host.
func (d *daemon) relaySignals() (stopSentinel func()) {
	caught := signals.Catch()
	go func() {
		for received := range caught {
			sig, _ := received.(syscall.Signal)
			if sig == syscall.SIGTERM && !isClosed(d.terminated) {
				close(d.terminated)
				d.controller.Send(wire.NewSignal(wire.NoJob, sig))
			}
			d.eachJob(func(j *job) { j.receive(sig, signals.Host) })
		}
	}()
	if !signals.InSlurmJob() {
		return func() {}
	}
	return signals.StartSentinel(func(sig syscall.Signal) {
		d.eachJob(func(j *job) { j.receive(sig, signals.Sentinel) })
	})
}

// receive handles a signal for the job, of which the ranks may get other copies.
func (j *job) receive(sig syscall.Signal, route signals.Route) {
	if !slices.Contains(signals.ForRanks, os.Signal(sig)) {
		j.signal(sig)
		return
	}
	if sig == syscall.SIGTERM {
		j.hadSigterm.Store(true)
	}
	j.mu.Lock()
	server, started := j.server, j.started
	j.mu.Unlock()
	if server != nil {
		server.Signalled(sig) // ranks may be dying of it already
	}
	if route == signals.Sentinel && !started {
		route = signals.Host // it missed the ranks that are yet to be forked
	}
	j.merger.Add(sig, route)
}

// forgetIfEmpty drops a process group that has no member, since another process may reuse its number.
func (j *job) forgetIfEmpty(group int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) {
		delete(j.groups, group)
	}
}

// signal sends sig to every rank and to the processes that it started.
func (j *job) signal(sig syscall.Signal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.killed:
	case sig == syscall.SIGKILL:
		j.killed = true
		j.deliver(sig)
		close(j.ending)
	case j.started:
		j.deliver(sig)
	default:
		j.sent = append(j.sent, sig)
	}
}

func (j *job) deliver(sig syscall.Signal) {
	if j.server != nil && sig != syscall.SIGKILL && sig != syscall.SIGSTOP && sig != syscall.SIGCONT {
		j.server.Signalled(sig)
	}
	for group := range j.groups {
		_ = syscall.Kill(-group, sig)
	}
}
