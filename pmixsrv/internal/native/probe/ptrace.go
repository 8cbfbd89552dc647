package probe

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
)

// All of this file but stopWouldDisturb must run on the OS thread that seized the tracee.

var (
	errNot64Bit     = errors.New("the thread is not running 64-bit code")
	errWouldDisturb = errors.New("stopping the thread would cut its system call short")
)

// Byte offsets in x86-64's struct user, and the indexes of two words of its registers.
const (
	x86DebugRegisters = 848
	x86Result         = 10 // rax
	x86Call           = 15 // orig_rax
)

const (
	trapHardware     = 4   // TRAP_HWBKPT, a code of SIGTRAP
	restartNoHandler = 514 // ERESTARTNOHAND, private to the kernel
)

func ptraceError(errno unix.Errno) error {
	switch errno {
	case 0:
		return nil
	case unix.ESRCH:
		return ErrGone
	}
	return errno
}

func ptrace(request, tid int, address, data uintptr) error {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, data, 0, 0)
	return ptraceError(errno)
}

// transferSet gets or sets a register set, and returns how many of the words the kernel used.
func transferSet(request, tid int, set uintptr, words []uint64) (int, error) {
	buffer := unix.Iovec{Base: (*byte)(unsafe.Pointer(&words[0]))}
	buffer.SetLen(8 * len(words))
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), set, uintptr(unsafe.Pointer(&buffer)), 0, 0)
	return int(buffer.Len / 8), ptraceError(errno)
}

func getRegisters(tid int) ([]uint64, error) {
	words := make([]uint64, len(host.ptraceOrder))
	n, err := transferSet(unix.PTRACE_GETREGSET, tid, unix.NT_PRSTATUS, words)
	if err == nil && n != len(words) {
		err = errNot64Bit
	}
	return words, err
}

// setDebugRegisters sets an execute breakpoint at each address but 0, and clears the rest.
func setDebugRegisters(tid int, addresses [MaxBreakpoints]uint64) error {
	if host.arch == unwind.ARM64 {
		return setArmDebugRegisters(tid, addresses)
	}
	for slot, address := range addresses {
		if address == 0 {
			continue
		}
		if err := ptrace(unix.PTRACE_POKEUSR, tid, uintptr(x86DebugRegisters+8*slot), uintptr(address)); err != nil {
			return err
		}
	}
	return ptrace(unix.PTRACE_POKEUSR, tid, x86DebugRegisters+8*7, uintptr(x86DebugControl(addresses)))
}

func setArmDebugRegisters(tid int, addresses [MaxBreakpoints]uint64) error {
	header := make([]uint64, 1)
	if _, err := transferSet(unix.PTRACE_GETREGSET, tid, unix.NT_ARM_HW_BREAK, header); err != nil {
		return err
	}
	slots := min(int(header[0]&0xff), MaxBreakpoints) // a processor may have as few as two
	for _, address := range addresses[slots:] {
		if address != 0 {
			return unix.ENOSPC
		}
	}
	_, err := transferSet(unix.PTRACE_SETREGSET, tid, unix.NT_ARM_HW_BREAK, armDebugState(addresses[:slots]))
	return err
}

func isBreakpointTrap(info unix.Siginfo) bool {
	return info.Signo == int32(unix.SIGTRAP) && info.Code == trapHardware
}

// stoppedAtBreakpoint tells the signal of a debug register from any other SIGTRAP.
func stoppedAtBreakpoint(tid int) bool {
	var info unix.Siginfo
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
	return errno == 0 && isBreakpointTrap(info)
}

// trapPending reports whether a thread has reached a breakpoint, but stopped for another reason before it took the signal.
func trapPending(tid int) bool {
	next := struct {
		offset       uint64
		flags, count uint32
	}{count: 1}
	for ; ; next.offset++ {
		var info unix.Siginfo
		n, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_PEEKSIGINFO, uintptr(tid),
			uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&info)), 0, 0)
		if errno != 0 || n == 0 {
			return false
		}
		if isBreakpointTrap(info) {
			return true
		}
	}
}

// restartCall undoes the EINTR that a stop gives to calls such as epoll_wait. The kernel then makes
// the call again, with its whole time-out, unless it runs a signal handler, which rightly gives EINTR.
// On arm64 the call's first argument is lost by then, so nothing can be done.
func restartCall(tid int) {
	if host.arch != unwind.AMD64 {
		return
	}
	words, err := getRegisters(tid)
	if err != nil || int64(words[x86Result]) != -int64(unix.EINTR) || calls[int(words[x86Call])].onStop&failsOnStop == 0 {
		return
	}
	result := -restartNoHandler
	_ = ptrace(unix.PTRACE_POKEUSR, tid, 8*x86Result, uintptr(result))
}

// stopWouldDisturb returns an error if the thread sleeps in a call that would not go on after a stop.
func stopWouldDisturb(t Thread) error {
	at, err := readBlocked(t)
	if err != nil || t.stateNow() == Stopped {
		return nil
	}
	call := calls[at.call]
	if call.disturbedByStop(host.arch, at.args) {
		return fmt.Errorf("%w: %s", errWouldDisturb, call.name)
	}
	return nil
}
