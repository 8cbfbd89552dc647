package procwatch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/diag/procmaps"
)

func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			if child, _ := strconv.Atoi(field); child > 0 {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// KillDescendants kills all that descend from root, which the caller has stopped.
func KillDescendants(root int) {
	known := map[int]bool{root: true}
	killStopped(root, stopDescendants(root, known), known)
}

// stopDescendants stops those that are not yet known, and lists them with parents first. Each is stopped before its
// children are listed, so that it starts no more, and the lists are read again until none is new, since a stop takes a moment.
func stopDescendants(root int, known map[int]bool) []int {
	family := []int{root}
	for again := true; again; {
		again = false
		for i := 0; i < len(family); i++ {
			for _, child := range children(family[i]) {
				if known[child] {
					continue
				}
				known[child] = true
				family = append(family, child)
				err := syscall.Kill(child, syscall.SIGSTOP)
				again = again || err == nil // another user's process may start children without end
			}
		}
	}
	return family[1:]
}

// killStopped kills children first, while their parents keep their ids reserved. A stop does not end a fork that
// is under way, which on a busy node may finish much later. A kill does, so each gets a last look just before it.
func killStopped(root int, stopped []int, known map[int]bool) {
	for _, pid := range slices.Backward(stopped) {
		killInReverse(stopDescendants(pid, known))
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have exited
	}
	killInReverse(stopDescendants(root, known))
}

func killInReverse(pids []int) {
	for _, pid := range slices.Backward(pids) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have exited
	}
}

// LastDescendant follows the youngest child from root down, which in a script leads to the command that it waits for.
func LastDescendant(root int) int {
	for {
		pids := children(root)
		if len(pids) == 0 {
			return root
		}
		root = pids[len(pids)-1]
	}
}

// Caller is what the kernel says of the process at the other end of a connection.
type Caller struct {
	PID    int    // over a Unix socket
	Socket uint32 // or else the inode of its TCP socket
}

// Find returns the process, which is root or a descendant, or 0.
func (c Caller) Find(root int) int {
	if c.Socket != 0 {
		return socketHolder(root, c.Socket)
	}
	return c.PID
}

func socketHolder(root int, inode uint32) int {
	name := fmt.Sprintf("socket:[%d]", inode)
	for queue := []int{root}; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor)
			if target == name {
				return pid
			}
		}
		queue = append(queue, children(pid)...)
	}
	return 0
}

// MappedFiles lists the files that a process has mapped.
func MappedFiles(pid int) (files []string) {
	for _, m := range mappings(pid) {
		files = append(files, m.Path)
	}
	return slices.Compact(files)
}

// mappings lists a process's mappings of files, by address.
func mappings(pid int) (all []procmaps.Mapping) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(text)) {
		m, _ := procmaps.Parse(strings.TrimSuffix(line, "\n")) // a bad line has no path
		if strings.HasPrefix(m.Path, "/") {
			all = append(all, m)
		}
	}
	return all
}
