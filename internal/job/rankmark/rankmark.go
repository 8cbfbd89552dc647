// Package rankmark lets a process learn that gompi started it as a rank, though its environment was cleared.
//
// A container runtime may also close descriptors, detach from its parent and enter new namespaces.
// Resource limits survive all that, so the mark is the soft limit on file locks, which Linux does not enforce.
// A launcher marks each rank. An MPI program loses the mark at init, so that its helpers run alone.
//
// The mark is no credential, and is not enough to join the job.
package rankmark

import (
	"sync"

	"golang.org/x/sys/unix"
)

// A limit that is a mark has the tag, the job's size and the rank, from the top bits down.
const (
	tag       = 0x676f
	fieldBits = 24
	fieldMask = 1<<fieldBits - 1
)

// Self stands for this process's id.
const Self = 0

// A Mark says which rank a process was meant to be.
type Mark struct{ Rank, Size int }

// Own returns this process's mark. The size is 0 if it has none.
func Own() (rank, size int) {
	m, marked := markOf(limitOf(Self))
	if !marked {
		return 0, 0
	}
	return m.Rank, m.Size
}

// Set marks a process of this user, unless its hard limit is too low for that.
func (m Mark) Set(pid int) {
	setSoftLimit(pid, tag<<(2*fieldBits)|uint64(m.Size&fieldMask)<<fieldBits|uint64(m.Rank&fieldMask))
}

// Clear removes a process's mark.
func Clear(pid int) {
	limit := limitOf(pid)
	_, marked := markOf(limit)
	if marked {
		setSoftLimit(pid, limit.Max)
	}
}

// forking guards this process's own limit, which all its threads share.
var forking sync.Mutex

// During calls fork while this process has the mark, which the child inherits.
func (m Mark) During(fork func() error) error {
	forking.Lock()
	defer forking.Unlock()
	m.Set(Self)
	defer Clear(Self)
	return fork()
}

func markOf(limit unix.Rlimit) (Mark, bool) {
	m := Mark{Rank: int(limit.Cur & fieldMask), Size: int(limit.Cur >> fieldBits & fieldMask)}
	return m, limit.Cur>>(2*fieldBits) == tag
}

func limitOf(pid int) (limit unix.Rlimit) {
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) // a process that has gone has no mark
	return limit
}

func setSoftLimit(pid int, soft uint64) {
	limit := limitOf(pid)
	limit.Cur = soft
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &limit, nil) // a rank runs well without the mark
}
