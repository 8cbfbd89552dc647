// Package launch starts MPI jobs without srun: once, with Run, or on the
// daemons of a persistent virtual machine (DVM).
//
// Every job has the same three parts. A console, in the user's process, holds
// the standard streams and signals. A controller places the ranks and hosts the
// job's PMIx head. A daemon on each host, under a guard, forks the ranks and
// hosts their PMIx server. Run makes all three for one job, on one host or many;
// a DVM keeps the controller and the daemons between jobs.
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
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// Run runs job to its end and returns its exit code. Faults of the job itself
// are printed as they happen; an error means that it did not start.
func Run(job Job, launcher string) (int, error) {
	submit, err := job.submission()
	if err != nil {
		return 0, err
	}
	var named [][]place.Host
	for _, p := range submit.Programs {
		named = append(named, wire.PlaceHosts(p.Hosts))
	}
	hosts, launcher, err := choose(place.Merge(named...), launcher)
	if err != nil {
		return 0, err
	}
	if hosts, err = pin(hosts, submit); err != nil {
		return 0, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	controller, err := startController(ctx, hosts, launcher)
	stop()
	if err != nil {
		return 0, err
	}
	defer controller.Close("")

	near, far := net.Pipe()
	go func() {
		client := wire.NewConn(far)
		if m, err := client.Receive(); err == nil {
			controller.Run(client, m.GetSubmit())
		}
	}()
	conn := wire.NewConn(near)
	defer conn.Close()
	return console.Run(conn, submit, job.TagOutput)
}

// choose fills in what the user left open: the hosts of the Slurm allocation
// through srun or, outside one, this machine, and ssh for any other.
func choose(hosts []place.Host, launcher string) ([]place.Host, string, error) {
	var allocation []place.Host
	var err error
	if hosts == nil && launcher != boot.Local {
		if allocation, err = place.SlurmAllocation(os.Getenv); err != nil {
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

// pin checks that the job fits before any daemon starts, and leaves out the
// hosts that it would not use. Placing the job again on the rest gives the same.
func pin(hosts []place.Host, submit *wire.Submit) ([]place.Host, error) {
	placement, err := place.Assign(hosts, make([]int, len(hosts)), submit.Request())
	if err != nil {
		return nil, err
	}
	var used []place.Host
	isUsed := map[string]bool{}
	for i, ranks := range placement.Ranks {
		if len(ranks) > 0 {
			used, isUsed[hosts[i].Name] = append(used, hosts[i]), true
		}
	}
	for i, p := range submit.Programs {
		p.Count = int32(placement.Counts[i])
		p.Hosts = slices.DeleteFunc(p.Hosts, func(h *wire.Host) bool { return !isUsed[h.Name] })
	}
	return used, nil
}

func startController(ctx context.Context, hosts []place.Host, launcher string) (*control.Controller, error) {
	config, err := settings.Load(os.Environ())
	if err != nil {
		return nil, err
	}
	fleet, err := boot.Start(ctx, place.Names(hosts), launcher, config)
	if ctx.Err() != nil && err != nil {
		return nil, errors.New("interrupted while starting the daemons")
	} else if err != nil {
		return nil, err
	}
	return control.New(hosts, fleet), nil
}
