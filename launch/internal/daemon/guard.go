package daemon

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/launch/internal/thrift"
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
// controller, which it passes on.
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
	stop := make(chan os.Signal, 1)
	catchSignals(stop)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stderr, cmd.ExtraFiles = os.Stdin, os.Stderr, []*os.File{theirs, controller}
	if err := thrift.StartResident(cmd); err != nil {
		return err
	}
	theirs.Close()
	controller.Close()
	go func() {
		<-stop
		_ = cmd.Process.Signal(syscall.SIGTERM)
	}()
	files := make(chan map[string][]string)
	go func() { files <- readLedger(ours) }()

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

// catchSignals delivers requests to end to stop, and discards the signals that
// a scheduler sends to a whole step for the application's sake. They are
// caught because an ignored signal would stay ignored in the ranks.
func catchSignals(stop chan<- os.Signal) {
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGPIPE)
}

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
			killed = syscall.Kill(child, syscall.SIGKILL) == nil || killed
		}
		if !killed {
			return // what is left belongs to another user
		}
		_, _ = syscall.Wait4(-1, nil, 0, nil)
	}
}

func children() []int {
	var pids []int
	self := strconv.Itoa(os.Getpid())
	paths, _ := filepath.Glob("/proc/[0-9]*")
	for _, path := range paths {
		stat, _ := os.ReadFile(path + "/stat")
		// The state and the parent follow the command, which may hold anything.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if pid, err := strconv.Atoi(filepath.Base(path)); err == nil && len(fields) > 1 && fields[1] == self {
			pids = append(pids, pid)
		}
	}
	return pids
}

// A ledger tells the guard which files to remove if the daemon dies. Each
// record is a job's number, a space, a path and a NUL; an empty path says that
// the job has cleaned up.
type ledger struct{ io.Writer }

func (l ledger) add(job uint64, path string) {
	if !strings.ContainsRune(path, 0) {
		_, _ = fmt.Fprintf(l, "%d %s\x00", job, path)
	}
}

func (l ledger) settle(job uint64) { l.add(job, "") }

func readLedger(r io.Reader) map[string][]string {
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
