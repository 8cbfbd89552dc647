package probe

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// memoryTimeout bounds a read of a process's memory or mappings where the caller gives no context.
const memoryTimeout = time.Second

// Call is what a thread is blocked in. File is the job's own text, and may hold any byte.
type Call struct {
	Name string // such as "read", "system call 123" or "a page fault"
	File string // a path, "a pipe", "a socket", or empty
}

// Syscall says what a sleeping or uninterruptible thread is blocked in, and fails if it is running.
// It never touches the file. If it may not ask, Name is "the kernel's " and the function that sleeps.
func Syscall(t Thread) (Call, error) {
	at, err := readBlocked(t)
	if errors.Is(err, ErrRefused) {
		function := kernelFunction(t)
		if function != "" {
			return Call{Name: "the kernel's " + function}, nil
		}
	}
	if err != nil {
		return Call{}, err
	}
	if at.call < 0 && t.stateNow() == Stopped {
		return Call{}, errors.New("the thread is stopped outside any system call")
	}
	call, known := calls[at.call]
	switch {
	case at.call < 0:
		call.name = "a page fault"
	case at.call == unix.SYS_RESTART_SYSCALL: // a sleep, poll or futex that goes on after a stop
		call.name = "a timed wait"
	case !known:
		call.name = fmt.Sprintf("system call %d", at.call)
	}
	ctx, cancel := context.WithTimeout(context.Background(), memoryTimeout)
	defer cancel()
	file, _ := within(ctx, func() (string, error) { return fileOf(t, at, call.subject), nil })
	return Call{Name: call.name, File: file}, nil
}

func kernelFunction(t Thread) string {
	text, _ := os.ReadFile(t.path("wchan"))
	function, _, _ := strings.Cut(string(text), ".") // without a suffix such as .constprop.0
	if function == "0" {
		return ""
	}
	return function
}

func fileOf(t Thread, at blocked, s subject) string {
	switch {
	case at.call < 0:
		return faultingFile(t, at.pc)
	case s == descriptor:
		return descriptorName(t, at.args[0])
	case s == mappedFile && at.args[3]&unix.MAP_ANONYMOUS == 0:
		return descriptorName(t, at.args[4])
	case s == pathName:
		return resolve(readString(t, at.args[0]), readLink(t, "cwd"))
	case s == pathAt && int32(at.args[0]) == unix.AT_FDCWD:
		return resolve(readString(t, at.args[1]), readLink(t, "cwd"))
	case s == pathAt && at.args[1] == 0:
		return descriptorName(t, at.args[0])
	case s == pathAt:
		return resolve(readString(t, at.args[1]), descriptorName(t, at.args[0]))
	}
	return ""
}

func readLink(t Thread, name string) string {
	target, _ := os.Readlink(t.path(name))
	return target
}

func descriptorName(t Thread, fd uint64) string {
	target := readLink(t, fmt.Sprintf("fd/%d", int32(fd)))
	switch {
	case strings.HasPrefix(target, "/"):
		return target
	case strings.HasPrefix(target, "pipe:"):
		return "a pipe"
	case strings.HasPrefix(target, "socket:"):
		return "a socket"
	}
	return ""
}

// resolve does not clean the path, since a name before ".." may be a link. An empty path means dir itself.
func resolve(path *string, dir string) string {
	switch {
	case path == nil:
		return ""
	case *path == "":
		return dir
	case dir == "" || strings.HasPrefix(*path, "/"):
		return *path
	}
	return strings.TrimSuffix(dir, "/") + "/" + *path
}

// readString returns nil if it cannot read a path. It reads only the pages that the kernel has read already.
func readString(t Thread, address uint64) *string {
	page := uint64(os.Getpagesize())
	var text []byte
	for len(text) < unix.PathMax {
		next := address + uint64(len(text))
		part, err := readMemory(t, next, page-next%page)
		if err != nil {
			break
		}
		text = append(text, part...)
		end := bytes.IndexByte(text, 0)
		if end >= 0 && end < unix.PathMax {
			return new(string(text[:end]))
		}
	}
	return nil
}

// faultingFile names the file whose code a thread waits for. The kernel shows no address for a fault on data.
func faultingFile(t Thread, pc uint64) string {
	pages, err := os.Open(t.path("pagemap"))
	if err != nil {
		return ""
	}
	defer pages.Close()
	const present = 1 << 63
	var entry [8]byte
	_, err = pages.ReadAt(entry[:], int64(pc/uint64(os.Getpagesize()))*8)
	if err != nil || binary.NativeEndian.Uint64(entry[:])&present != 0 {
		return ""
	}
	m, _ := mappingAt(t, pc)
	if !strings.HasPrefix(m.Path, "/") {
		return ""
	}
	return m.Path
}
