package core

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// addressKey, followed by a transport's name, is where a rank publishes its address.
const addressKey = "gompi."

// startTransports opens the transports that the settings name, and stages their
// addresses. It does without one that fails, if the others can do its work.
func (s *Session) startTransports() error {
	drivers, err := selectDrivers(s.settings)
	if err != nil {
		return err
	}
	var open []transport.Transport
	var failures []error
	s.reach = map[string]transport.Reach{}
	reachesJob := s.env.Size == 1
	for _, d := range drivers {
		if d.Reach == transport.OwnNode && len(s.env.LocalRanks) == 1 || d.Reach == transport.OwnJob && reachesJob {
			continue // it would have nobody to reach
		}
		t, err := d.Open(s.e, s.transportConfig())
		if err != nil && d.Required {
			return errors.Join(fmt.Errorf("GOMPI_TRANSPORT names %s: %w", d.Name, err), s.e.Start(open...))
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", d.Name, err))
			continue
		}
		open = append(open, t)
		s.reach[d.Name] = d.Reach
		reachesJob = reachesJob || d.Reach >= transport.OwnJob || s.env.Nodes == 1
	}
	if err := s.e.Start(open...); err != nil {
		return err
	}
	switch {
	case !reachesJob && len(failures) > 0:
		return failures[len(failures)-1] // of the widest reach
	case !reachesJob:
		return errNeedsTCP(s.env.Nodes)
	case len(failures) > 0:
		s.debug("does without %v", explainLimit(errors.Join(failures...)))
	}
	for _, t := range open {
		s.env.Put(addressKey+t.Name(), t.Address())
	}
	return nil
}

func (s *Session) transportConfig() transport.Config {
	return transport.Config{
		Self: s.self(), Size: s.env.Size, LocalRanks: len(s.env.LocalRanks), Host: s.env.Host, Settings: s.settings,
		Secret: s.env.Key, SecretOf: s.contacts.secret,
		Loopback: s.staysOnLoopback(), InProcess: s.config.InProcess != nil,
		Fail: s.transportFailed, Debug: s.debug,
	}
}

func (s *Session) self() procid.ID { return procid.ID{Job: s.env.Job, Rank: s.env.Rank} }

// reachTo returns what a transport needs to link this rank to a process.
func (s *Session) reachTo(id procid.ID) transport.Reach {
	switch {
	case id.Job != s.env.Job:
		return transport.AnyJob
	case s.env.NodeOf(id.Rank) != s.env.NodeOf(s.env.Rank):
		return transport.OwnJob
	}
	return transport.OwnNode
}

// staysOnLoopback reports whether no launcher could have put a peer on another host.
func (s *Session) staysOnLoopback() bool { return s.env.Launcher == "none" }

func (s *Session) transportFailed(err error) {
	s.env.Abort(ExitFailure, fmt.Sprintf("%s: %v", s.who(), explainLimit(err)))
}

func (s *Session) addressOf(ctx context.Context, id procid.ID, name string) ([]byte, error) {
	if s.reach[name] < s.reachTo(id) {
		return nil, engine.ErrNoAddress
	}
	if addresses, known := s.contacts.addresses(id); known {
		if len(addresses[name]) == 0 {
			return nil, errNotOffered(name)
		}
		return addresses[name], nil
	}
	address, err := s.env.Get(ctx, id, addressKey+name)
	if errors.Is(err, ess.ErrNotFound) {
		return nil, errNotOffered(name)
	}
	return address, err
}

func errNotOffered(name string) error {
	return fmt.Errorf("%s is %w by that rank", name, engine.ErrNoAddress)
}

func (s *Session) noteLink(id procid.ID, name string) {
	if id.Job == s.env.Job {
		s.debug("reaches rank %d over %s", id.Rank, name)
	} else {
		s.debug("reaches rank %d of job %s over %s", id.Rank, id.Job, name)
	}
}

func (s *Session) debug(format string, args ...any) {
	if s.settings.Debug >= settings.LevelDebug {
		fmt.Fprintf(os.Stderr, "%s%s: %s\n", Prefix, s.who(), fmt.Sprintf(format, args...))
	}
}
