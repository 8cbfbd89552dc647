// Exchange has every rank send a short and a long message to every other, and
// checks them. Rank 0 then prints "right". Its arguments add to that:
//
//	deny-pull   process_vm_readv fails, as under a container's default filter
//	frozen      rank 0 stops itself in mid-send, and rank 1 must receive regardless
//	pause       rank 0 prints "paused" after Init, and waits for its input to end
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func asked(word string) bool { return slices.Contains(os.Args[1:], word) }

func main() {
	if asked("deny-pull") {
		denyPull()
	}
	mpi.Main(run)
}

func run(ctx context.Context, c *mpi.Comm) error {
	if asked("pause") {
		if err := c.Barrier(ctx); err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Println("paused")
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
		if err := c.Barrier(ctx); err != nil {
			return err
		}
	}
	for _, size := range []int{8, 300_000} {
		if err := exchange(ctx, c, size); err != nil {
			return err
		}
	}
	if asked("frozen") {
		if err := frozen(ctx, c); err != nil {
			return err
		}
	}
	err := c.Barrier(ctx)
	if err == nil && c.Rank() == 0 {
		fmt.Println("right")
	}
	return err
}

func message(from, size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(i%251 + from)
	}
	return b
}

func exchange(ctx context.Context, c *mpi.Comm, size int) error {
	var requests []mpi.Request
	out, in := message(c.Rank(), size), make([]byte, size*c.Size())
	for other := range c.Size() {
		requests = append(requests, mpi.Irecv(c, in[other*size:][:size], other, 0), mpi.Isend(c, out, other, 0))
	}
	if c.Rank() == 0 {
		time.Sleep(5 * time.Millisecond) // tempts the receivers to pull
	}
	if err := mpi.WaitAll(ctx, requests...); err != nil {
		return err
	}
	for other := range c.Size() {
		if !bytes.Equal(in[other*size:][:size], message(other, size)) {
			return fmt.Errorf("%d bytes from rank %d arrived changed", size, other)
		}
	}
	return nil
}

func frozen(ctx context.Context, c *mpi.Comm) error {
	want, pid := message(0, 8<<20), []int{os.Getpid()}
	if err := mpi.Bcast(ctx, c, pid, 0); err != nil || c.Rank() > 1 {
		return err
	}
	if c.Rank() == 0 {
		request := mpi.Isend(c, want, 1, 1)
		if err := unix.Kill(pid[0], unix.SIGSTOP); err != nil {
			return err
		}
		return mpi.WaitAll(ctx, request)
	}
	for stat := []byte{}; !bytes.Contains(stat, []byte(") T ")); time.Sleep(time.Millisecond) {
		stat, _ = os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid[0]))
	}
	got := make([]byte, len(want))
	if _, err := mpi.Recv(ctx, c, got, 0, 1); err != nil || !bytes.Equal(got, want) {
		return fmt.Errorf("the message arrived changed, or not at all: %w", err)
	}
	return unix.Kill(pid[0], unix.SIGCONT)
}

func denyPull() {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_READV, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		log.Fatal(err)
	}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		log.Fatal(errno)
	}
}
