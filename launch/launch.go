// Package launch starts MPI jobs without srun: once, with Run, or on the
// daemons of a persistent virtual machine (DVM).
//
// Every job has the same three parts. A console, in the user's process, holds
// the standard streams and signals. A controller places the ranks and hosts the
// job's PMIx head. A daemon on each host, under a guard, forks the ranks and
// hosts their PMIx server. Run makes all three for one job, on one host or many;
// a DVM keeps the controller and the daemons between jobs. In a Slurm batch script,
// the controller and the streams move into the daemons' step, which outlasts the script.
//
// The package exists for the gompi command. It allocates nothing from a
// scheduler and copies no files between hosts.
package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/console"
	"github.com/gompi-hpc/gompi/launch/internal/control"
	"github.com/gompi-hpc/gompi/launch/internal/handover"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// Run runs job to its end and returns its exit code. Faults of the job itself
// are printed as they happen; an error means that it did not start, or lost input or output.
func Run(job Job, launcher string) (int, error) {
	submit, err := job.submission()
	if err != nil {
		return 0, err
	}
	var named [][]place.Host
	for _, p := range submit.Programs {
		named = append(named, wire.PlaceHosts(p.Hosts))
	}
	hosts, launcher, err := defaultHostsAndLauncher(place.Merge(named...), launcher)
	if err != nil {
		return 0, err
	}
	hosts, err = keepUsedHosts(hosts, submit)
	if err != nil {
		return 0, err
	}
	submit.Launcher = launcher
	controllerHost := ""
	if mayDieWithScript() {
		controllerHost = scriptHost(hosts, launcher)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	daemons, link, err := startDaemons(ctx, hosts, launcher, controllerHost)
	stop()
	if err != nil {
		return 0, err
	}
	if link != nil {
		return runInStep(link, daemons, hosts, submit)
	}
	controller := control.New(hosts, daemons)
	defer controller.Close("")

	consoleEnd, controllerEnd := net.Pipe()
	go func() {
		client := wire.NewConn(controllerEnd)
		if m, err := client.Receive(); err == nil {
			controller.Run(client, m.GetSubmit())
		}
	}()
	conn := wire.NewConn(consoleEnd)
	defer conn.Close()
	return console.Run(conn, submit)
}

// defaultHostsAndLauncher fills in what the user left open: the hosts of the Slurm allocation
// through srun or, outside one, this machine, and ssh for any other.
func defaultHostsAndLauncher(hosts []place.Host, launcher string) ([]place.Host, string, error) {
	var allocation []place.Host
	var err error
	if hosts == nil && launcher != boot.Local {
		allocation, err = place.SlurmAllocation(os.Getenv)
		if err != nil {
			return nil, "", err
		}
	}
	if launcher == "" {
		launcher = boot.SSH
		if os.Getenv("SLURM_JOB_ID") != "" && os.Getenv("SLURM_JOB_NODELIST") != "" {
			launcher = boot.Slurm
		}
	}
	switch {
	case hosts != nil:
		return hosts, launcher, nil
	case allocation != nil:
		return allocation, launcher, nil
	case launcher != boot.SSH && launcher != boot.Local:
		return nil, "", fmt.Errorf("launcher %s has no hosts; name them with --host or --hostfile, or run inside a Slurm allocation", launcher)
	}
	name, err := os.Hostname()
	name, _, _ = strings.Cut(name, ".")
	return []place.Host{{Name: name, Slots: runtime.NumCPU()}}, boot.Local, err
}

// keepUsedHosts checks that the job fits before any daemon starts, and keeps for spawned
// ranks the hosts that it would not use. It fixes each program's count, so that the controller places the ranks alike.
func keepUsedHosts(hosts []place.Host, submit *wire.Submit) ([]place.Host, error) {
	req := submit.Request()
	if req.HostsNeedMachines() {
		return hosts, nil // only their daemons can tell
	}
	req.Policy = req.HostsOnly()
	placement, err := place.Assign(hosts, make([]int, len(hosts)), req)
	if err != nil {
		return nil, err
	}
	var used []place.Host
	isUsed := map[string]bool{}
	for i, ranks := range placement.Ranks {
		if len(ranks) > 0 {
			used = append(used, hosts[i])
			isUsed[hosts[i].Name] = true
		} else {
			submit.SpareHosts = append(submit.SpareHosts, wire.Hosts(hosts[i:i+1])...)
		}
	}
	for i, p := range submit.Programs {
		p.Count = int32(placement.Counts[i])
		p.Hosts = slices.DeleteFunc(p.Hosts, func(h *wire.Host) bool { return !isUsed[h.Name] })
	}
	return used, nil
}

// startDaemons also returns a link to the step's task on controllerHost, unless that is empty or the task cannot call.
func startDaemons(ctx context.Context, hosts []place.Host, launcher, controllerHost string) (*boot.Daemons, *handover.Link, error) {
	config, err := settings.Load(os.Environ())
	if err != nil {
		return nil, nil, err
	}
	names := place.Names(hosts)
	var offer *handover.Offer
	var task boot.ControllerTask
	if controllerHost != "" {
		offer, err = handover.NewOffer()
		if err != nil {
			return nil, nil, err
		}
		defer offer.Close()
		task = boot.ControllerTask{Host: controllerHost, Address: offer.Address, Script: batchScript()}
		if !slices.Contains(names, controllerHost) {
			names = append(names, controllerHost) // its daemon gets no ranks
		}
	}
	daemons, err := boot.Start(ctx, names, launcher, task, config)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, nil, errors.New("interrupted while starting the daemons")
	case err != nil || offer == nil:
		return daemons, nil, err
	}
	daemons.KeepStep()
	return daemons, offer.Accept(), nil
}
