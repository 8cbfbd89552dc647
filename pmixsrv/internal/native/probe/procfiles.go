package probe

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/diag/procmaps"
)

// Limits on the files of /proc. A line of maps holds one path, and a process has at most 65,530 mappings by default.
const (
	maxLine  = 32 << 10
	maxLines = 4 << 20
)

var (
	errAwake    = errors.New("the thread is running")
	errUnmapped = errors.New("the address is not mapped")
)

// eachLine calls visit until it returns false.
func eachLine(r io.Reader, visit func(line string) bool) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	for range maxLines {
		if !lines.Scan() || !visit(lines.Text()) {
			return lines.Err()
		}
	}
	return fmt.Errorf("more than %d lines", maxLines)
}

func parseFile[T any](path string, parse func(io.Reader) (T, error)) (T, error) {
	file, err := os.Open(path)
	if err != nil {
		var none T
		return none, explainProc(err)
	}
	defer file.Close()
	value, err := parse(file)
	return value, explainProc(err)
}

// counter reads a line such as "rchar: 12" or "Referenced: 4 kB". The value is 0 if it is no number.
func counter(line string) (name string, value uint64) {
	name, rest, _ := strings.Cut(line, ":")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	value, _ = strconv.ParseUint(number, 10, 63)
	return name, value
}

// status is a part of /proc/TID/status.
type status struct {
	tracer   uint64
	switches uint64 // how often the thread has left a CPU
}

func readStatus(t Thread) (status, error) { return parseFile(t.path("status"), parseStatus) }

func parseStatus(r io.Reader) (status, error) {
	var s status
	err := eachLine(r, func(line string) bool {
		name, value := counter(line)
		switch name {
		case "TracerPid":
			s.tracer = value
		case "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches":
			s.switches += value
		}
		return true
	})
	return s, err
}

// blocked is /proc/TID/syscall: where a thread that is off the CPU entered the kernel.
type blocked struct {
	call   int // negative outside a system call
	args   [6]uint64
	sp, pc uint64
}

func readBlocked(t Thread) (blocked, error) {
	b, err := parseFile(t.path("syscall"), parseBlocked)
	// An exited thread has no registers, and its files belong to root.
	suspect := errors.Is(err, ErrRefused) || err == nil && b.sp == 0
	if suspect && t.stateNow() == Gone {
		return blocked{}, ErrGone
	}
	return b, err
}

func parseBlocked(r io.Reader) (blocked, error) {
	text, err := io.ReadAll(io.LimitReader(r, 256))
	if err != nil {
		return blocked{}, err
	}
	if string(text) == "running\n" {
		return blocked{}, errAwake
	}
	var b blocked
	a := &b.args
	if strings.HasPrefix(string(text), "-") {
		_, err = fmt.Sscanln(string(text), &b.call, &b.sp, &b.pc)
	} else {
		_, err = fmt.Sscanln(string(text), &b.call, &a[0], &a[1], &a[2], &a[3], &a[4], &a[5], &b.sp, &b.pc)
	}
	if err != nil {
		return blocked{}, fmt.Errorf("cannot parse the system call %q: %w", text, err)
	}
	return b, nil
}

func mappingAt(t Thread, address uint64) (procmaps.Mapping, error) {
	return parseFile(t.path("maps"), func(r io.Reader) (procmaps.Mapping, error) { return findMapping(r, address) })
}

func findMapping(r io.Reader, address uint64) (procmaps.Mapping, error) {
	var found procmaps.Mapping
	err := eachLine(r, func(line string) bool {
		m, ok := procmaps.Parse(line)
		if ok && m.Start <= address && address < m.End {
			found = m
		}
		return found.End == 0
	})
	if err == nil && found.End == 0 {
		err = errUnmapped
	}
	return found, err
}

func readMemory(t Thread, address, size uint64) ([]byte, error) {
	memory, err := os.Open(t.path("mem"))
	if err != nil {
		return nil, explainProc(err)
	}
	defer memory.Close()
	data := make([]byte, size)
	n, err := memory.ReadAt(data, int64(address))
	if n == 0 && err != nil {
		return nil, explainProc(err)
	}
	return data[:n], nil
}

// stackSize says how much may be read at sp. What follows the stack's mapping may be a file on a dead server.
func stackSize(t Thread, sp, limit uint64) (uint64, error) {
	m, err := mappingAt(t, sp)
	if errors.Is(err, errUnmapped) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return min(m.End-sp, limit), nil
}
