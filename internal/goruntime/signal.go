//go:build linux && !gompi_portable && (amd64 || arm64)

package goruntime

import (
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction is the kernel's structure.
type sigaction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

// What the handler in signal_*.s shares with this file.
var (
	divertHandler  uintptr
	divertFD       int64       //nolint:unused // only the handler reads it
	formerHandlers [65]uintptr // by signal
	divertMutex    sync.Mutex
)

// DivertSignal catches one of the signals that package os/signal cannot: URG, PROF and 34. When
// kill(2) sends it, its number is written to fd as one byte, or dropped if fd is -1. The latest fd
// serves all signals, and must not block. What the runtime sends itself still reaches the runtime.
//
// It assumes that the runtime sends its own signals by other calls, handles
// URG on each thread's signal stack, and does not set these handlers again.
func DivertSignal(sig syscall.Signal, fd int) error {
	divertMutex.Lock()
	defer divertMutex.Unlock()
	var former, action sigaction
	if err := exchangeAction(sig, nil, &former); err != nil {
		return err
	}
	if err := exchangeAction(syscall.SIGURG, nil, &action); err != nil {
		return err
	}
	if former.handler != divertHandler {
		formerHandlers[sig] = former.handler
	}
	divertFD = int64(fd)
	action.handler = divertHandler
	return exchangeAction(sig, &action, nil)
}

func exchangeAction(sig syscall.Signal, next, former *sigaction) error {
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(former)), unsafe.Sizeof(next.mask), 0, 0)
	if errno != 0 {
		return os.NewSyscallError("sigaction", errno)
	}
	return nil
}
