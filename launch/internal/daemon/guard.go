package daemon

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procstat"
	"github.com/gompi-hpc/gompi/launch/internal/signals"
	"github.com/gompi-hpc/gompi/launch/internal/tuning"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// Descriptors that a daemon inherits.
const (
	guardFD      = 3 // a socket to its guard
	controllerFD = 4 // a socket to the controller, if that started the guard itself
)

// Guard runs argv, the daemon, and outlives it: however the daemon ends, the
// guard kills every process that descends from it and removes the files that
// it announced. If the guard is killed instead, the daemon sees its socket
// close and ends its jobs. If local, the guard has inherited a socket to the
// controller, which it passes on. It passes on signals too.
func Guard(argv []string, local bool) error {
	var controller *os.File
	if local {
		controller = os.NewFile(wire.InheritedFD, "controller")
	}
	if err := adoptOrphans(); err != nil {
		return fmt.Errorf("cannot adopt orphaned processes: %w", err)
	}
	ours, theirs, err := wire.Socketpair()
	if err != nil {
		return err
	}
	caught := signals.Catch()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
	cmd.ExtraFiles = []*os.File{theirs, controller}
	if err := tuning.StartDaemon(cmd); err != nil {
		return err
	}
	theirs.Close()
	controller.Close()
	go signals.Forward(caught, cmd.Process)
	files := make(chan map[string][]string)
	go func() { files <- readCleanupList(ours) }()

	for { // reap orphans too, until the daemon has gone
		pid, err := syscall.Wait4(-1, nil, 0, nil)
		if pid == cmd.Process.Pid || errors.Is(err, syscall.ECHILD) {
			break
		}
	}
	killDescendants()
	for _, paths := range <-files {
		for _, path := range paths {
			_ = os.RemoveAll(path)
		}
	}
	return nil
}

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// killDescendants kills this process's children, and theirs as it inherits them.
func killDescendants() {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if pid != 0 {
			continue
		}
		killed := false
		for _, child := range children() {
			if syscall.Kill(child, syscall.SIGKILL) == nil {
				killed = true
			}
		}
		if !killed {
			return // what is left belongs to another user
		}
		_, _ = syscall.Wait4(-1, nil, 0, nil)
	}
}

func children() []int {
	var pids []int
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Base(path))
		stat, err := procstat.Read(pid)
		if err == nil && stat.Parent == os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// A cleanupList tells the guard which files to remove if the daemon dies. Each
// record is a job's number, a space, a path and a NUL; an empty path says that
// the job has cleaned up.
type cleanupList struct{ io.Writer }

func (l cleanupList) add(job uint64, path string) {
	if !strings.ContainsRune(path, 0) {
		_, _ = fmt.Fprintf(l, "%d %s\x00", job, path)
	}
}

func (l cleanupList) clear(job uint64) { l.add(job, "") }

func readCleanupList(r io.Reader) map[string][]string {
	files := map[string][]string{}
	for records := bufio.NewReader(r); ; {
		record, err := records.ReadString(0)
		if err != nil {
			return files
		}
		if job, path, _ := strings.Cut(record[:len(record)-1], " "); path == "" {
			delete(files, job)
		} else {
			files[job] = append(files[job], path)
		}
	}
}
