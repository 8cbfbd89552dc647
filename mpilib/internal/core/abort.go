package core

import (
	"fmt"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
)

const (
	// ExitFailure is the exit code of a job that the library ends.
	ExitFailure = 1
)

// The functions of this file end the whole job. They return only in an [InProcessJob].

// Abort ends the job at the program's request. cause may be nil. A code of 0
// gives way to any error that the policy holds fatal.
func (s *Session) Abort(code int, cause error) {
	if uint8(code) == 0 && s.abortIfFatal() != nil {
		return
	}
	message := fmt.Sprintf("%s called Abort with code %d", s.who(), code)
	if cause != nil {
		message += ": " + s.oneLine(cause)
	}
	s.env.Abort(code, message)
}

// AbortFor ends the job with err as this rank's message, unless the session has been closed.
func (s *Session) AbortFor(code int, err error) {
	if !s.closed.Load() {
		s.abort(code, err)
	}
}

// Fail ends the job for an error that the program has given up on. If that
// only follows from another, the other gets its turn first.
func (s *Session) Fail(err error) {
	if isEcho(err) {
		_ = s.abortIfFatal()
		time.Sleep(grace.SecondaryError)
	}
	s.abort(ExitFailure, err)
}

// abortIfFatal ends the job for the policy's fatal error, if it has one, and returns that.
func (s *Session) abortIfFatal() error {
	err := s.config.Policy.Fatal()
	if err != nil {
		s.abort(ExitFailure, err)
	}
	return err
}

// endAfterFailure ends the job if the launcher does not.
func (s *Session) endAfterFailure(peer int) {
	if peer >= s.env.Size {
		return
	}
	cause := s.e.PeerErr(peer)
	time.AfterFunc(grace.PeerDeath, func() {
		if !s.env.IsEnding() { // after SIGTERM this rank may be saving its work, and the head sets the limit
			s.abort(ExitFailure, s.withHost(cause))
		}
	})
}

func (s *Session) abort(code int, err error) {
	message := s.who() + ": " + s.oneLine(err)
	if s.config.Reword != nil {
		message = s.config.Reword(message)
	}
	s.env.Abort(code, message)
}

// oneLine is the text of err without this rank's name, which the caller puts first.
func (s *Session) oneLine(err error) string {
	return strings.NewReplacer(Prefix+s.who()+": ", "", "\n", "; ").Replace(err.Error())
}

func (s *Session) who() string { return fmt.Sprintf("rank %d on %s", s.env.Rank, s.env.Host) }
