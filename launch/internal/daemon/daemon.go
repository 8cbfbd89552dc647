// Package daemon is the part of the launcher that runs on each host.
//
// A launcher starts a guard, which starts the daemon. The daemon connects to
// the controller and, for each job that it is sent, hosts a PMIx server, forks
// the ranks, relays their streams and signals, and reports how they exited.
// When the controller or the guard goes away it kills its jobs and exits.
//
// It does not place ranks, judge faults or split output into lines.
package daemon

import (
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

type daemon struct {
	controller *wire.Conn
	ledger     ledger
	cpus       binder

	mu      sync.Mutex
	jobs    map[uint64]*job
	running sync.WaitGroup
}

// Inherited returns the connection of a daemon on the controller's own host.
func Inherited() (*wire.Conn, error) { return wire.FileConn(os.NewFile(controllerFD, "controller")) }

// Serve runs jobs for controller until it goes away.
func Serve(controller *wire.Conn) {
	syscall.CloseOnExec(guardFD)
	guard := os.NewFile(guardFD, "guard")
	d := &daemon{controller: controller, ledger: ledger{guard}, jobs: map[uint64]*job{}}

	stop := make(chan os.Signal, 1)
	catchSignals(stop)
	go func() {
		_, _ = io.Copy(io.Discard, guard)
		_ = adoptOrphans() // in place of the guard, which has died
		stop <- syscall.SIGHUP
	}()
	go func() {
		<-stop
		controller.Close()
	}()

	for {
		m, err := controller.Receive()
		if err != nil {
			break
		}
		d.handle(m)
	}
	d.mu.Lock()
	for _, j := range d.jobs {
		j.abandon()
	}
	d.mu.Unlock()
	d.running.Wait()
	killDescendants()
}

// handle must not block: one connection serves every job.
func (d *daemon) handle(m *wire.Message) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if start := m.GetStart(); start != nil {
		j := newJob(d, m.Job, start)
		d.jobs[m.Job] = j
		d.running.Go(func() {
			j.run()
			d.mu.Lock()
			defer d.mu.Unlock()
			delete(d.jobs, m.Job)
		})
		return
	}
	j := d.jobs[m.Job]
	if j == nil {
		return
	}
	switch body := m.Body.(type) {
	case *wire.Message_Signal:
		sig := syscall.Signal(body.Signal.Number)
		j.signal(sig)
		if sig == syscall.SIGSTOP {
			d.controller.Send(m)
		}
	case *wire.Message_Result: // the controller has given up waiting for this host
		j.abandon()
	case *wire.Message_Relay:
		j.servers.deliver(body.Relay)
	case *wire.Message_Input:
		select {
		case j.input <- body.Input.Data:
		default: // the client sends one at a time
		}
	case *wire.Message_OutputTaken:
		select {
		case <-j.window:
		default:
		}
	}
}
