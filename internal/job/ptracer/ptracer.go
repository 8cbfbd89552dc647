// Package ptracer lets a job's own processes read a rank's memory where Yama restricts ptrace.
//
// At ptrace_scope 1 only a process's ancestors may trace it, and one process that it names with
// PR_SET_PTRACER, with all of that one's descendants. The name outlasts exec, but a child does not
// inherit it. So each rank names its node's server before exec, for the server's sampler: in the
// plugin's task.c, or through package trampoline. A Go rank later calls AllowPeers.
//
// Nothing here lets another user in, or helps at scope 2 or 3.
package ptracer

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procstat"
)

// ServerVariable gives a rank the pid of its node's server. The plugin's task.c reads it too.
const ServerVariable = "GOMPI_INTERNAL_SERVER_PID"

// Restricted is the Scope at which naming a tracer matters.
const Restricted = 1

// Scope returns Yama's ptrace_scope, which is 0 without Yama.
func Scope() int { return kernelSetting("yama/ptrace_scope") }

// PerfParanoia returns perf_event_paranoid, which likewise limits who may look at a process.
func PerfParanoia() int { return kernelSetting("perf_event_paranoid") }

// kernelSetting returns 0 for a setting that this kernel lacks.
func kernelSetting(name string) int {
	text, _ := os.ReadFile("/proc/sys/kernel/" + name)
	value, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return value
}

// ServerEntry is what a server adds to the environment of its ranks.
func ServerEntry() string { return ServerVariable + "=" + strconv.Itoa(os.Getpid()) }

// Allow lets a process and its descendants trace this one, in place of any that was named before.
func Allow(pid int) {
	_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(pid), 0, 0, 0) // fails without Yama, when it is not needed
}

// AllowPeers lets the node's other ranks and its server trace this rank. If it cannot tell what
// they all descend from, as under another launcher, it allows the user's every process, as other MPIs do.
func AllowPeers() {
	if Scope() != Restricted {
		return
	}
	server, _ := strconv.Atoi(os.Getenv(ServerVariable))
	Allow(commonAncestor(os.Getppid(), server, parentOf))
}

// anyProcess is PR_SET_PTRACER_ANY.
const anyProcess = -1

// commonAncestor looks from pid upwards for what forked the node's ranks: the server, or under
// Slurm the server's parent. Being found there shows that server is a pid of this namespace.
func commonAncestor(pid, server int, parentOf func(pid int) int) int {
	serversParent := parentOf(server)
	for ; pid > 1; pid = parentOf(pid) {
		if pid == server || pid == serversParent {
			return pid
		}
	}
	return anyProcess
}

// parentOf gives 0 if it cannot tell.
func parentOf(pid int) int {
	stat, _ := procstat.Read(pid)
	return stat.Parent
}
