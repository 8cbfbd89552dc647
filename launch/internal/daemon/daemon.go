// Package daemon is the part of the launcher that runs on each host.
//
// A launcher starts a guard, which starts the daemon. The daemon connects to
// the controller and, for each job that it is sent, hosts a PMIx server, forks
// the ranks, relays their streams and signals, and reports how they exited.
// When the controller or the guard goes away it kills its jobs and exits, unless
// Slurm is ending the step: then the ranks have until Slurm kills them.
//
// It does not place ranks, judge faults or split output into lines.
package daemon

import (
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/launch/internal/signals"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

type daemon struct {
	controller  *wire.Conn
	cleanupList cleanupList

	mu      sync.Mutex
	jobs    map[uint64]*job
	running sync.WaitGroup

	terminated chan struct{} // closed by the first SIGTERM to the daemon or its guard
}

// Inherited returns the connection of a daemon on the controller's own host.
func Inherited() (*wire.Conn, error) { return wire.FileConn(os.NewFile(controllerFD, "controller")) }

// Serve runs jobs for controller until it goes away. A remote daemon is one that a launcher started.
func Serve(controller *wire.Conn, remote bool) {
	syscall.CloseOnExec(guardFD)
	guard := os.NewFile(guardFD, "guard")
	d := &daemon{controller: controller, cleanupList: cleanupList{guard}, jobs: map[uint64]*job{}, terminated: make(chan struct{})}

	stopSentinel := d.relaySignals()
	guardGone := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, guard)
		_ = adoptOrphans() // in place of the guard, which has died
		close(guardGone)
		controller.Close()
	}()

	for {
		m, err := controller.Receive()
		if err != nil {
			break
		}
		d.handle(m)
	}
	if remote && os.Getenv("SLURM_STEP_ID") != "" {
		d.awaitEndOfStep(guardGone)
	}
	d.eachJob((*job).abandon)
	d.running.Wait()
	stopSentinel()
	killDescendants()
}

// awaitEndOfStep lets the ranks finish if Slurm is ending their step. The controller often goes
// first: SIGTERM ends the batch script, and Slurm then kills everything that the script started.
func (d *daemon) awaitEndOfStep(guardGone <-chan struct{}) {
	d.eachJob((*job).discardOutput)
	finished := make(chan struct{})
	go func() {
		d.running.Wait()
		close(finished)
	}()
	check := time.After(grace.SignalSkew)
	for {
		select {
		case <-finished:
			return
		case <-guardGone:
			return
		case <-check:
			if !isClosed(d.terminated) {
				return
			}
		}
	}
}

func (d *daemon) eachJob(f func(*job)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, j := range d.jobs {
		f(j)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// handle must not block: one connection serves every job.
func (d *daemon) handle(m *wire.Message) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if start := m.GetStart(); start != nil {
		j := newJob(d, m.Job, start)
		d.jobs[m.Job] = j
		if isClosed(d.terminated) { // the controller had not heard yet
			j.receive(syscall.SIGTERM, signals.Host)
		}
		d.running.Go(func() {
			j.run()
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.jobs[m.Job] == j { // or else a spawn has brought the job back here
				delete(d.jobs, m.Job)
			}
		})
		return
	}
	if m.GetMachine() != nil {
		go d.describeHost()
		return
	}
	j := d.jobs[m.Job]
	if j == nil {
		return
	}
	switch body := m.Body.(type) {
	case *wire.Message_Signal:
		sig := syscall.Signal(body.Signal.Number)
		j.receive(sig, signals.Console)
		if sig == syscall.SIGSTOP {
			d.controller.Send(m)
		}
	case *wire.Message_Result: // the controller has given up waiting for this host
		j.abandon()
	case *wire.Message_Exits:
		j.noteFailure()
	case *wire.Message_Relay:
		j.servers.deliver(body.Relay)
	case *wire.Message_Input:
		select {
		case j.input <- body.Input.Data:
		default: // the client sends one at a time
		}
	case *wire.Message_OutputTaken:
		select {
		case <-j.unacked:
		default:
		}
	}
}
