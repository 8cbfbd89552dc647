package slurmplugin

import (
	"sync/atomic"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
)

// statuses counts the exit statuses that the SPANK plugin has promised. The server sees a task exit
// a moment before its status comes, and would otherwise leave without the last.
type statuses struct {
	due      atomic.Int32
	complete chan struct{}
}

func (s *statuses) expect(count int) { s.due.Store(int32(count)) }

func (s *statuses) received() {
	if s.due.Add(-1) == 0 {
		close(s.complete)
	}
}

func (s *statuses) await() {
	if s.due.Load() <= 0 {
		return
	}
	select {
	case <-s.complete:
	case <-time.After(grace.ExitStatus):
	}
}
