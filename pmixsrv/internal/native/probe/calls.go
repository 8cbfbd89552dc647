package probe

import (
	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
)

// A subject says which arguments of a system call name its file.
type subject int

const (
	noFile     subject = iota
	descriptor         // the first
	pathName           // the first
	pathAt             // the second, relative to the first
	mappedFile         // the fifth is a descriptor
)

// A stopEffect is what a ptrace stop can do to a sleeping call. Other calls go on unharmed.
type stopEffect int

const (
	failsOnStop stopEffect = 1 << iota // with EINTR, having done nothing; on a socket, only if that has a time-out
	shortOnStop                        // it returns what it has moved so far
)

// A systemCall is one that can block.
type systemCall struct {
	name    string
	subject subject
	onStop  stopEffect
}

// disturbedByStop reports whether a thread that sleeps in the call could notice a stop.
func (c systemCall) disturbedByStop(arch unwind.Arch, args [6]uint64) bool {
	waitsForAll := c.name == "recvfrom" && args[3]&unix.MSG_WAITALL != 0 || c.name == "recvmsg" && args[2]&unix.MSG_WAITALL != 0
	cannotRestart := arch != unwind.AMD64 && c.onStop&failsOnStop != 0
	return c.onStop&shortOnStop != 0 || waitsForAll || cannotRestart
}
