package conversation

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Progress is the descriptor of a counter that tells a node's tasks how far their server came,
// in case it never answers them.
type Progress int

// Serving says that the server runs, so that the installation is not to blame.
func (p Progress) Serving() { p.add(1) }

// Explained says that the user hears from gompid why the tasks fail.
func (p Progress) Explained() { p.add(2) }

func (p Progress) add(n uint64) {
	_, _ = unix.Write(int(p), binary.NativeEndian.AppendUint64(nil, n)) // at worst, a task adds a message
}
