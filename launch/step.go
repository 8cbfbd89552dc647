package launch

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"

	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/console"
	"github.com/gompi-hpc/gompi/launch/internal/handover"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/signals"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// This file is the launcher's side of a handover, and stepserver.go is the step's. The link carries:
//
//	to the step       a Boot with each host and its daemon's socket, and last one with the name and the listener
//	to the step       SIGTERM, or a Query that stops the DVM
//	to the launcher   the Query and the socket of each client that waits for the DVM's end
//	to the launcher   last, a Result that is not 0 if a host has failed

// mayDieWithScript reports whether this process is a command in a script of a Slurm job.
func mayDieWithScript() bool { return signals.InSlurmJob() && !console.Own().HasTerminal() }

// batchScript returns the process id of the batch script that has started this process, or "".
func batchScript() string {
	if os.Getenv("SLURM_STEP_ID") != "" {
		return ""
	}
	return os.Getenv("SLURM_TASK_PID")
}

// scriptHost returns Slurm's name for this host, if a script of the job runs
// here and srun is to start every daemon. Otherwise it returns "".
func scriptHost(hosts []place.Host, launcher string) string {
	self := os.Getenv("SLURMD_NODENAME")
	allocation, _ := place.SlurmAllocation(os.Getenv)
	if launcher != boot.Slurm || !slices.Contains(place.Names(allocation), self) || slices.ContainsFunc(place.Names(hosts), boot.IsLoopback) {
		return ""
	}
	return self
}

// A stepController is a controller that runs in its daemons' step, as the launcher sees it.
type stepController struct {
	link    *handover.Link
	daemons *boot.Daemons
	dvm     DVM
}

// handOver gives away the listener and the daemons of hosts. If it fails, it ends the daemons.
func (c *stepController) handOver(name string, listener *net.UnixListener, hosts []place.Host) error {
	defer listener.Close()
	var err error
	for i := 0; i < len(hosts) && err == nil; i++ {
		m := &wire.Message{Body: &wire.Message_Boot{Boot: &wire.Boot{Hosts: wire.Hosts(hosts[i : i+1])}}}
		err = c.daemons.Release(i, func(fd int) error { return c.link.Send(m, fd) })
	}
	if err == nil {
		err = sendSocket(c.link, &wire.Message{Body: &wire.Message_Boot{Boot: &wire.Boot{Name: name}}}, listener)
	}
	if err != nil {
		c.link.Close()
		c.daemons.Close(true)
		return fmt.Errorf("cannot move the controller into the daemons' step: %w", err)
	}
	return nil
}

func sendSocket(link *handover.Link, m *wire.Message, sock syscall.Conn) error {
	raw, err := sock.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { sendErr = link.Send(m, int(fd)) })
	return errors.Join(err, sendErr)
}

func (c *stepController) status() *wire.Message {
	m, err := c.dvm.ask(false)
	if err != nil {
		return wire.NewFailure(0, 1, err.Error())
	}
	return m
}

func (c *stepController) terminate() { _ = c.link.Send(wire.NewSignal(wire.NoJob, syscall.SIGTERM)) }

func (c *stepController) stop() {
	_ = c.link.Send(&wire.Message{Body: &wire.Message_Query{Query: &wire.Query{Stop: true}}})
}

func (c *stepController) wait() {
	defer c.link.Close()
	for {
		m, client, err := c.link.Receive()
		if client != nil {
			defer client.Close() // once the step has ended
			continue
		}
		c.daemons.Close(err != nil || m.GetResult().GetCode() != 0)
		return
	}
}

// runInStep runs the one job of "gompi run", as the client of a DVM that nobody else knows.
func runInStep(link *handover.Link, daemons *boot.Daemons, hosts []place.Host, submit *wire.Submit) (int, error) {
	c := &stepController{link: link, daemons: daemons, dvm: DVM("run." + rand.Text())}
	listener, err := c.dvm.listen()
	if err != nil {
		link.Close()
		daemons.Close(false)
		return 0, err
	}
	if err := c.handOver("", listener, hosts); err != nil {
		return 0, err
	}
	defer c.wait()
	defer c.stop()
	conn, err := c.dvm.connect(standardFDs)
	if err != nil {
		return 0, fmt.Errorf("the daemons' step ended before the job could start: %w", err)
	}
	defer conn.Close()
	code, err := console.Run(conn, submit)
	if errors.Is(err, console.ErrLost) {
		err = fmt.Errorf("the controller on %s died, so output may be missing; it was killed, or its allocation ended", os.Getenv("SLURMD_NODENAME"))
	}
	return code, err
}
