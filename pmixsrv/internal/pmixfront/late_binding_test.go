package pmixfront

import (
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
)

// startScript returns a shell, and the command that it waits for. Both end with the test.
func startScript(t *testing.T) (script, command int) {
	cmd := exec.Command("sh", "-c", `sh -c 'echo $$; exec cat'; true`)
	input, output := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		check(t, input.Close())
		_ = cmd.Wait() // the server may have killed it
	})
	must(fmt.Fscan(output, &command))
	return cmd.Process.Pid, command
}

// endsWhenRead has the kernel tell this thread alone that a process, though /proc lists it, has ended when its binding is read.
func endsWhenRead(pid int) error {
	const load, ifEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	const number, firstArgument = 0, 16 // in struct seccomp_data
	filter := []unix.SockFilter{
		{Code: load, K: number},
		{Code: ifEqual, K: unix.SYS_SCHED_GETAFFINITY, Jf: 3},
		{Code: load, K: firstArgument},
		{Code: ifEqual, K: uint32(pid), Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ESRCH)},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread() // for good, so that the thread ends with the test
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

func TestALateRankHasABindingThoughItsCommandEnds(t *testing.T) {
	c := startClient(t)
	script, command := startScript(t)
	must(c.server.Register(1, nil, nil))
	check(t, c.server.Watch(1, script))
	var allowed unix.CPUSet
	check(t, unix.SchedGetaffinity(script, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	c.front.machine = func() hardware.Machine { return hardware.Machine{hardware.Thread: {{cpu}}} }
	if err := endsWhenRead(command); err != nil {
		t.Fatal(err)
	}
	var got []pmix.KVal
	c.server.Do(func() {
		(&request{client: c}).awaitBindings()
		b := &c.front.stateOf(c.rank.Job()).bindings
		c.front.readBindings(c.rank.Job(), b)
		got = b.keys[1]
	})
	if want := []pmix.KVal{kval(keyLocality, pmix.String("HT0"))}; !slices.Equal(got, want) {
		t.Errorf("the late rank has %v, want %v", got, want)
	}
}
