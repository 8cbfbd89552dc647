// Package procstat reads /proc/PID/stat, /proc/PID/task/TID/stat and the list of a process's children.
//
// Each call reads the file once and keeps nothing. It does not tell a process that has
// gone from one that /proc hides, nor notice that a process id has been used again.
package procstat

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// TicksPerSecond is the unit of times in /proc on every processor that Go supports.
const TicksPerSecond = 100

// maxSize is four times what the kernel's 52 fields can fill.
const maxSize = 4096

// exitingFlag is the kernel's PF_EXITING.
const exitingFlag = 4

// Fields, by their numbers in proc_pid_stat(5).
const (
	stateField   = 3
	parentField  = 4
	flagsField   = 9
	userField    = 14
	systemField  = 15
	threadsField = 20
	startField   = 22
	statusField  = 52
)

// Stat is what /proc says of a process or a thread.
type Stat struct {
	State    byte               // a letter, such as R, S, D, T, t or Z
	Parent   int                // the parent's process id
	Exiting  bool               // it has begun to exit, or has finished
	Threads  int                // how many the process has
	Started  uint64             // in ticks since boot
	CPUTicks uint64             // in user code and in the kernel
	Status   syscall.WaitStatus // how it ended; 0 before that, and to another user
}

// Stopped reports whether a signal or a debugger has stopped it.
func (s Stat) Stopped() bool { return s.State == 'T' || s.State == 't' }

// Exited reports whether the process waits to be reaped.
// One whose first thread has ended shows as a zombie while the others run.
func (s Stat) Exited() bool { return s.State == 'Z' && s.Threads == 1 }

// Read describes a process. Its state is that of its first thread.
func Read(pid int) (Stat, error) { return read(fmt.Sprintf("/proc/%d/stat", pid)) }

// ReadThread describes one thread of a process.
func ReadThread(pid, tid int) (Stat, error) {
	return read(fmt.Sprintf("/proc/%d/task/%d/stat", pid, tid))
}

// Children returns the processes that the first thread of pid has started, or none if it has gone.
func Children(pid int) (children []int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, pid))
	for field := range strings.FieldsSeq(string(text)) {
		if child, err := strconv.Atoi(field); err == nil {
			children = append(children, child)
		}
	}
	return children
}

func read(path string) (Stat, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Stat{}, err
	}
	stat, err := parse(text)
	if err != nil {
		return Stat{}, fmt.Errorf("%s: %w", path, err)
	}
	return stat, nil
}

func parse(text []byte) (Stat, error) {
	if len(text) > maxSize {
		return Stat{}, fmt.Errorf("longer than %d bytes", maxSize)
	}
	nameEnd := bytes.LastIndexByte(text, ')') // the name may hold anything
	fields := strings.Fields(string(text[nameEnd+1:]))
	if nameEnd < 0 || len(fields) <= statusField-stateField {
		return Stat{}, errors.New("too few fields")
	}
	var failure error
	number := func(field, bits int) uint64 {
		n, err := strconv.ParseUint(fields[field-stateField], 10, bits)
		if err != nil {
			failure = fmt.Errorf("field %d: %w", field, err)
		}
		return n
	}
	stat := Stat{
		State:    fields[0][0],
		Parent:   int(number(parentField, 31)),
		Exiting:  number(flagsField, 32)&exitingFlag != 0,
		Threads:  int(number(threadsField, 31)),
		Started:  number(startField, 64),
		CPUTicks: number(userField, 63) + number(systemField, 63),
		Status:   syscall.WaitStatus(number(statusField, 32)),
	}
	if failure != nil {
		return Stat{}, failure
	}
	return stat, nil
}
