package unwind

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func start(t testing.TB, cmd *exec.Cmd) int {
	t.Helper()
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid
}

// sleeper waits until a thread sleeps, or reads from the pipe that wait.c makes, and samples it as /proc allows.
func sleeper(t testing.TB, pid int) Sample {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for time.Now().Before(deadline) {
		for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/syscall", pid))) {
			text, _ := os.ReadFile(path)
			fields := strings.Fields(string(text))
			if len(fields) == 9 && waits(pid, must(strconv.Atoi(fields[0])), must(strconv.ParseUint(fields[1], 0, 64))) {
				sp := must(strconv.ParseUint(fields[7], 0, 64))
				pc := must(strconv.ParseUint(fields[8], 0, 64))
				return Sample{Arch: AMD64, PC: pc, Registers: Registers{AMD64.StackPointer(): sp}, Stack: copyStack(pid, sp)}
			}
		}
		time.Sleep(time.Millisecond)
	}
	t.Fatalf("process %d does not wait", pid)
	return Sample{}
}

func waits(pid, call int, argument uint64) bool {
	file, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, argument))
	return call == unix.SYS_CLOCK_NANOSLEEP || call == unix.SYS_READ && strings.HasPrefix(file, "pipe:")
}

func copyStack(pid int, sp uint64) []byte {
	memory := must(os.Open(fmt.Sprintf("/proc/%d/mem", pid)))
	defer memory.Close()
	stack := make([]byte, 64<<10)
	n, _ := memory.ReadAt(stack, int64(sp))
	return stack[:n]
}

// trace attaches to a process and waits until it stops. The test's goroutine keeps its thread.
func trace(t testing.TB, pid int) {
	t.Helper()
	runtime.LockOSThread()
	check(t, unix.PtraceSeize(pid))
	check(t, unix.PtraceInterrupt(pid))
	must(unix.Wait4(pid, nil, unix.WALL, nil))
}

// stopped samples a traced process with all its registers.
func stopped(t testing.TB, pid int) Sample {
	t.Helper()
	var r unix.PtraceRegs
	check(t, unix.PtraceGetRegs(pid, &r))
	s := Sample{Arch: AMD64, PC: r.Rip, Registers: Registers{}, Stack: copyStack(pid, r.Rsp)}
	for i, value := range []uint64{r.Rax, r.Rdx, r.Rcx, r.Rbx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15} {
		s.Registers[uint64(i)] = value
	}
	return s
}

// waiting starts a program and returns it once it waits.
func waiting(t testing.TB, cmd *exec.Cmd) (*Process, Sample) {
	t.Helper()
	pid := start(t, cmd)
	s := sleeper(t, pid)
	return must(newFiles(t).Process(pid)), s
}
