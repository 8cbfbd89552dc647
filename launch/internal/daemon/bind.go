package daemon

import (
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/launch/internal/tuning"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// describeHost tells the controller which CPUs the daemon's ranks may have.
func (d *daemon) describeHost() {
	machine, _ := hardware.Local() // the controller refuses to bind ranks to a machine that shows nothing
	d.controller.Send(wire.NewMachine(machine))
}

// bindings returns the CPUs of each local rank; nil leaves it unbound.
func bindings(start *wire.Start) []hardware.CPUs {
	cpus := make([]hardware.CPUs, len(start.Ranks))
	copy(cpus, start.Bindings.Hardware())
	return cpus
}

// whileBound calls fork on a thread that is bound to cpus, which the child inherits.
func whileBound(cpus hardware.CPUs, fork func() error) error {
	if cpus == nil {
		return fork()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		return err
	}
	if err := unix.SchedSetaffinity(0, &set); err != nil {
		return fmt.Errorf("the kernel refuses to bind it to CPU %s: %v", rankset.Format(cpus), err)
	}
	defer unix.SchedSetaffinity(0, &before) //nolint:errcheck // the thread had this mask a moment ago
	return fork()
}

// shareCPUs holds each Go rank to its share of the CPUs, unless the user has set GOMAXPROCS.
// Otherwise each would start threads and collect garbage on the CPUs of all the others.
func shareCPUs(start *wire.Start, cpus []hardware.CPUs, programs []*program) {
	for i, share := range cpuShares(start, cpus, tuning.UsableCPUs()) {
		own := *programs[i]
		own.environ = withShare(own.environ, share)
		programs[i] = &own
	}
}

func withShare(environ []string, share int) []string {
	if share == 0 || execargs.Getenv(environ, "GOMAXPROCS") != "" {
		return environ
	}
	return append(slices.Clip(environ), fmt.Sprint("GOMAXPROCS=", share))
}

// cpuShares returns each rank's share, or 0 where it has its CPUs to itself and Go needs no telling.
func cpuShares(start *wire.Start, cpus []hardware.CPUs, hostCPUs int) []int {
	sharers := map[int]int{} // bound ranks on each CPU
	for _, cpu := range slices.Concat(cpus...) {
		sharers[cpu]++
	}
	shares := make([]int, len(cpus))
	for i, own := range cpus {
		load := 0 // the sum of the sharers of its CPUs, which differ where bindings overlap in part
		for _, cpu := range own {
			load += sharers[cpu]
		}
		switch {
		case own == nil:
			shares[i] = unboundShare(start, len(cpus), hostCPUs)
		case load > len(own):
			shares[i] = max(1, min(len(own), hostCPUs)*len(own)/load)
		}
	}
	return shares
}

// unboundShare is the share of a rank that is not bound, on a host where the job has hostRanks.
func unboundShare(start *wire.Start, hostRanks, hostCPUs int) int {
	switch {
	case start.Submit.SharesHosts: // other jobs may take the other slots
		return max(1, hostCPUs/max(int(start.Slots), 1))
	case hostRanks > 1:
		return max(1, hostCPUs/hostRanks)
	}
	return 0
}
