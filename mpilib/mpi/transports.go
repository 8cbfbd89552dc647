package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/shm"
	"github.com/gompi-hpc/gompi/mpilib/internal/tcp"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// addressKey, followed by a transport's name, is where a rank publishes its address.
const addressKey = "gompi."

// startTransports opens the transports that the settings allow, and stages their
// addresses. It does without one that fails, if the other can do its work.
func (s *Session) startTransports() error {
	var open []transport.Transport
	var shmErr, tcpErr error
	if s.settings.Transports.SHM && len(s.env.LocalRanks) > 1 {
		config := shm.Config{Job: s.env.Job, Rank: s.env.Rank, Size: s.env.Size, LocalRanks: len(s.env.LocalRanks), Trouble: s.transportFailed}
		if s.test != nil {
			config.Cluster = s.test.Cluster
		}
		if t, err := shm.New(s.e, config); err != nil {
			shmErr = fmt.Errorf("shm: %w", err)
		} else {
			open = append(open, t)
		}
	}
	selfSufficient := s.env.Size == 1 || s.env.Nodes == 1 && len(open) > 0
	if s.settings.Transports.TCP {
		t, err := tcp.New(s.e, tcp.Config{
			Self: transport.Identity{Job: s.env.Job, Rank: s.env.Rank}, Host: s.env.Host, Secret: s.env.Key, SecretOf: s.colls.contacts.secret,
			Settings: s.settings, Loopback: s.test != nil || s.env.Launcher == "none", Fail: s.transportFailed,
		})
		if err != nil {
			tcpErr = fmt.Errorf("tcp: %w", err)
		} else {
			open = append(open, t)
		}
	}
	if err := s.e.Start(open...); err != nil {
		return err
	}
	switch {
	case selfSufficient:
	case tcpErr != nil:
		return tcpErr
	case !s.settings.Transports.TCP && shmErr != nil:
		return shmErr
	case !s.settings.Transports.TCP:
		return errNeedsTCP(s.env.Nodes)
	}
	if err := errors.Join(shmErr, tcpErr); err != nil {
		s.debug("does without %v", explainLimit(err))
	}
	for _, t := range open {
		s.env.Put(addressKey+t.Name(), t.Address())
	}
	return nil
}

func (s *Session) transportFailed(err error) {
	s.env.Abort(exitFailure, fmt.Sprintf("%s: %v", s.who(), explainLimit(err)))
}

func (s *Session) addressOf(ctx context.Context, id transport.Identity, name string) ([]byte, error) {
	if address, known, err := s.colls.contacts.address(id, name); known {
		return address, err
	}
	address, err := s.env.Get(ctx, ess.Proc(id), addressKey+name)
	if errors.Is(err, ess.ErrNotFound) {
		return nil, fmt.Errorf("%s is %w by that rank", name, engine.ErrNoAddress)
	}
	return address, err
}

func (s *Session) noteLink(id transport.Identity, name string) {
	if id.Job == s.env.Job {
		s.debug("reaches rank %d over %s", id.Rank, name)
	} else {
		s.debug("reaches rank %d of job %s over %s", id.Rank, id.Job, name)
	}
}

func (s *Session) debug(format string, args ...any) {
	if s.settings.Debug >= settings.LevelDebug {
		fmt.Fprintf(os.Stderr, "%s%s: %s\n", prefix, s.who(), fmt.Sprintf(format, args...))
	}
}
