package mpi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
)

func init() { sessionHooks = append(sessionHooks, (*Session).startProfile) }

// profileCommID names a copy of the world that carries only the profile, so
// that the report does not depend on what the program did to the world.
const profileCommID = 0x70726f66696c65

func (s *Session) startProfile() {
	if !s.settings.Profile.On {
		return
	}
	c := s.newComm(profileCommID, s.world.Rank(), nil)
	s.prof = profile.NewRecorder(s.settings.Profile.Trace != "")
	s.world.prof = s.prof
	s.onClose(func(ctx context.Context) error {
		snapshot := s.prof.Snapshot()
		snapshot.Host = s.env.Host
		if c.Rank() != 0 {
			return sendProfile(ctx, c, snapshot)
		}
		// A profile that cannot be written must not fail a job that has worked.
		if err := reportProfile(ctx, c, snapshot, s.settings.Profile.Trace, os.Stderr); err != nil {
			fmt.Fprintf(os.Stderr, "gompi: GOMPI_PROFILE: %v\n", err)
		}
		return nil
	})
}

func sendProfile(ctx context.Context, c *Comm, snapshot profile.Snapshot) error {
	totals, err := json.Marshal(snapshot)
	if err != nil {
		return err
	}
	if err = Send(ctx, c, totals, 0, 0); err == nil {
		err = Send(ctx, c, snapshot.Events, 0, 0)
	}
	if errors.Is(err, ErrRankFailed) {
		return nil // rank 0 has died or is not profiling, which is no failure of this rank
	}
	return err
}

func recvProfile(ctx context.Context, c *Comm, rank int) (snapshot profile.Snapshot, err error) {
	totals, _, err := AppendRecv[byte](ctx, c, nil, rank, 0)
	if err == nil {
		err = json.Unmarshal(totals, &snapshot)
	}
	if err == nil {
		snapshot.Events, _, err = AppendRecv(ctx, c, snapshot.Events, rank, 0)
	}
	return snapshot, err
}

// reportProfile takes the other ranks' snapshots one at a time, prints the
// summary, and writes the trace if there is a path for it.
func reportProfile(ctx context.Context, c *Comm, own profile.Snapshot, path string, out io.Writer) error {
	var file *os.File
	var fileErr error
	trace := profile.NewTraceWriter(io.Discard, own.Origin)
	if path != "" {
		if file, fileErr = os.Create(path); fileErr == nil {
			trace = profile.NewTraceWriter(file, own.Origin)
		}
	}
	var summary profile.Summary
	for rank := range c.Size() {
		snapshot, err := own, error(nil)
		if rank != 0 {
			snapshot, err = recvProfile(ctx, c, rank)
		}
		if errors.Is(err, ErrRankFailed) {
			summary.Missing(rank)
			continue
		} else if err != nil {
			return cmp.Or(err, file.Close())
		}
		summary.Add(rank, snapshot)
		trace.Add(rank, snapshot)
	}
	text := summary.String()
	if file != nil {
		if fileErr = errors.Join(trace.Close(), file.Close()); fileErr == nil {
			text += fmt.Sprintf("\ngompi: wrote the trace to %s; open it in Perfetto\n", path)
		}
	}
	_, err := io.WriteString(out, text)
	return cmp.Or(fileErr, err)
}
