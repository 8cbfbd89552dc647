//go:build linux && cgo

package ofi

import (
	"runtime"
	"testing"
	"weak"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
)

// This runs on the provider that the environment gives.
func TestConformance(t *testing.T) { transporttest.Run(t, Driver, nil) }

// Go ends a program that collects a pinner with something pinned.
func TestARegionThatIsNeverClosedIsUnpinnedWithItsTransport(t *testing.T) {
	rank := transporttest.Open(t, Driver, 2)[0]
	memory := make([]byte, 1<<20)
	gone := weak.Make(&memory[0])
	if rank.RDMA().Register(memory, true) == nil {
		t.Fatal("the memory could not be registered")
	}
	runtime.GC()
	if gone.Value() == nil {
		t.Fatal("the memory was freed while peers could write to it")
	}
	rank.Close()
	runtime.GC()
	if gone.Value() != nil {
		t.Error("the memory is still pinned")
	}
}
