//go:build linux

// Together is a Go program without MPI whose tasks stay alive until the last has started, as ranks must.
// They count themselves in a file of the working directory, which the cluster's nodes share in one kernel.
package main

import (
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"unsafe"
)

const futexWait, futexWake = 0, 1

func main() {
	tasks, err := strconv.Atoi(os.Getenv("SLURM_NTASKS"))
	check(err)
	name := "together." + os.Getenv("SLURM_STEP_ID")
	fd, err := syscall.Open(name, syscall.O_RDWR|syscall.O_CREAT, 0o600)
	check(err)
	check(syscall.Ftruncate(fd, 4))
	page, err := syscall.Mmap(fd, 0, 4, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	check(err)

	started := (*atomic.Int32)(unsafe.Pointer(&page[0]))
	if int(started.Add(1)) == tasks {
		futex(started, futexWake, tasks)
		check(syscall.Unlink(name))
	}
	for seen := int(started.Load()); seen < tasks; seen = int(started.Load()) {
		futex(started, futexWait, seen)
	}
}

func futex(word *atomic.Int32, operation, value int) {
	// A wait that fails is repeated by its caller.
	_, _, _ = syscall.Syscall6(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(word)), uintptr(operation), uintptr(value), 0, 0, 0)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
