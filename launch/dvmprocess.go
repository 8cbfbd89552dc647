package launch

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/gompi-hpc/gompi/launch/internal/control"
	"github.com/gompi-hpc/gompi/launch/internal/signals"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A runningDVM is served by this process, or in its daemons' step.
type runningDVM interface {
	status() *wire.Message
	// terminate sends SIGTERM to the jobs, and ends the DVM once they have finished.
	terminate()
	// stop kills the jobs and ends the DVM.
	stop()
	// wait returns when the DVM has ended and its daemons have gone.
	wait()
}

// serveDVM is the background process that DVM.Start makes.
func serveDVM() error {
	starter, err := wire.FileConn(os.NewFile(wire.InheritedFD, "starter"))
	if err != nil {
		return err
	}
	defer starter.Close()
	m, err := starter.Receive()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	dvm, err := startDVM(ctx, starter, m.GetBoot())
	if err != nil {
		starter.Send(wire.NewFailure(0, 1, err.Error()))
		return nil
	}
	caught := signals.Catch()
	if ctx.Err() != nil { // signalled just as the last daemon came up
		dvm.stop()
	}
	go func() {
		// Slurm sends the other signals to the whole job, and they reach the ranks through the daemons.
		for sig := range caught {
			if sig == syscall.SIGTERM {
				dvm.terminate()
			}
		}
	}()
	_ = os.Chdir("/") // do not keep a file system busy
	starter.Send(dvm.status())
	dvm.wait()
	return nil
}

func startDVM(ctx context.Context, starter *wire.Conn, spec *wire.Boot) (runningDVM, error) {
	name := DVM(spec.GetName())
	listener, err := name.listen()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = starter.Receive() // returns if "gompi dvm start" is interrupted
	}()
	hosts := wire.PlaceHosts(spec.Hosts)
	daemons, link, err := startDaemons(ctx, hosts, spec.Launcher, scriptHost(hosts, spec.Launcher))
	if err != nil {
		return nil, err
	}
	if link == nil {
		return startDVMServer(spec.Name, listener, control.New(hosts, daemons), nil), nil
	}
	step := &stepController{link: link, daemons: daemons, dvm: name}
	return step, step.handOver(spec.Name, listener, hosts)
}
