package rma

import (
	"encoding/binary"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// The memory is mapped, as a real window's is, so the race detector does not see the spin lock by itself.
func TestGoroutinesTakeTurnsAtAMappedPart(t *testing.T) {
	const goroutines, rounds = 3, 1000
	memory, err := unix.Mmap(-1, 0, SpinLockSize+8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }() // it fails only for memory that is not mapped
	part := NewPart(memory[SpinLockSize:], memory)
	var add Access
	add.Set("add", Combine, reduce.Builtin(reduce.Sum, reduce.Numbers(datatype.Int64)), 0, 0)
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			one, previous := binary.NativeEndian.AppendUint64(nil, 1), make([]byte, 8)
			for done := 0; done < rounds; {
				if part.tryUpdate(0, nil, &add, one, previous) {
					done++
				}
			}
		})
	}
	group.Wait()
	if got := binary.NativeEndian.Uint64(part.Bytes); got != goroutines*rounds {
		t.Errorf("counted %d, want %d", got, goroutines*rounds)
	}
}
