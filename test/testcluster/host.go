package testcluster

import (
	"bufio"
	"bytes"
	_ "embed" // for host.sh
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

//go:embed host.sh
var hostScript string

const hostNamespaces = unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWPID | unix.CLONE_NEWNS

// host is one set of namespaces, and the init process that holds them.
type host struct {
	init       *exec.Cmd
	lifeline   io.Closer
	namespaces map[string]*os.File
	stop       func()
}

func startHost(name, clusterDir string) (*host, error) {
	var stderr bytes.Buffer
	h := &host{init: exec.Command("bash", "-c", hostScript, "init", name, clusterDir), namespaces: map[string]*os.File{}}
	h.init.Env = []string{"PATH=" + systemPath}
	h.init.Dir = "/"
	h.init.Stderr = &stderr
	h.init.SysProcAttr = &syscall.SysProcAttr{Cloneflags: hostNamespaces, Setsid: true}
	var err error
	h.lifeline, err = h.init.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := h.init.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := h.init.Start(); err != nil {
		return nil, fmt.Errorf("creating host %s: %w", name, err)
	}
	h.stop = sync.OnceFunc(func() {
		_ = h.lifeline.Close()
		_ = h.init.Wait() // the kernel has now killed everything else on the host
		for _, ns := range h.namespaces {
			_ = ns.Close()
		}
	})
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		h.stop()
		return nil, fmt.Errorf("creating host %s: %s", name, &stderr)
	}
	for _, kind := range []string{"net", "uts", "ipc", "pid", "cgroup", "mnt"} {
		ns, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", h.init.Process.Pid, kind))
		if err != nil {
			h.stop()
			return nil, err
		}
		h.namespaces[kind] = ns
	}
	return h, nil
}

// Enter calls f on a thread inside host: the sockets that f opens, the files it
// sees and the processes it starts belong to that host. Goroutines that f starts do not.
func (c *Cluster) Enter(host string, f func() error) error {
	h, ok := c.hosts[host]
	if !ok {
		return fmt.Errorf("the cluster has no host %q", host)
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with this goroutine
		err := h.join()
		if err == nil {
			err = f()
		}
		result <- err
	}()
	return <-result
}

func (h *host) join() error {
	// A thread may change mount namespace only if it shares no root directory.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	for kind, ns := range h.namespaces {
		if err := unix.Setns(int(ns.Fd()), 0); err != nil {
			return fmt.Errorf("entering the %s namespace: %w", kind, err)
		}
	}
	return nil
}
