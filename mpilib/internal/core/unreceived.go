package core

import (
	"cmp"
	"context"
	"fmt"
)

// These serve Config.FindUnreceived, and do nothing without it.

func (s *Session) trackUnreceived() {
	if !s.config.FindUnreceived {
		return
	}
	s.e.Lock()
	defer s.e.Unlock()
	s.e.TrackUnreceived()
}

// awaitDelivery comes before the job's last barrier, so that no message is still on its way after it.
func (s *Session) awaitDelivery(ctx context.Context) error {
	if !s.config.FindUnreceived {
		return nil
	}
	s.e.Lock()
	defer s.e.Unlock()
	return s.e.AwaitDelivery(ctx)
}

// findUnreceived comes after that barrier.
func (s *Session) findUnreceived() {
	if !s.config.FindUnreceived {
		return
	}
	s.e.Lock()
	defer s.e.Unlock()
	count, m := s.e.Unreceived()
	if count == 0 {
		return
	}
	what := "a message"
	if count > 1 {
		what = fmt.Sprintf("%d messages, such as one", count)
	}
	s.unreceived = fmt.Errorf("%s%s never received %s of %d bytes from rank %d, tag %d, on %s",
		Prefix, s.who(), what, m.Bytes, m.Source, m.Tag, cmp.Or(m.Comm, "a communicator that it has closed"))
}

// Unreceived describes, after Close, the messages that this rank was sent and never
// received. It is nil if there were none, or if a rank of the job has died.
func (s *Session) Unreceived() error { return s.unreceived }
