package core

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
)

// profileCommID names a copy of the world that carries only the profile, so
// that the report does not depend on what the program did to the world.
const profileCommID = 0x70726f66696c65

// profileOp is what a stall report calls the profile's messages.
const profileOp = "Close"

func (s *Session) startProfile() {
	if s.settings.Profile.On {
		s.profileComm = &Comm{session: s, e: s.e}
		s.e.Lock()
		s.profileComm.p2p = s.e.NewComm(profileCommID, s.env.Rank, engine.FirstPeers(s.env.Size))
		s.e.Unlock()
		s.profile = profile.NewRecorder(s.settings.Profile.Trace != "")
	}
}

// finishProfile has rank 0 collect and print the ranks' profiles.
func (s *Session) finishProfile(ctx context.Context) error {
	if s.profile == nil {
		return nil
	}
	snapshot := s.profile.Snapshot()
	snapshot.Host = s.env.Host
	if s.env.Rank != 0 {
		return sendProfile(ctx, s.profileComm, snapshot)
	}
	// A profile that cannot be written must not fail a job that has worked.
	if err := reportProfile(ctx, s.profileComm, snapshot, s.settings.Profile.Trace, os.Stderr); err != nil {
		fmt.Fprintf(os.Stderr, "gompi: GOMPI_PROFILE: %v\n", err)
	}
	return nil
}

func sendProfile(ctx context.Context, c *Comm, snapshot profile.Snapshot) error {
	totals, err := json.Marshal(snapshot)
	if err == nil {
		err = c.Send(ctx, profileOp, bufferOf(totals), 0, 0, Standard)
	}
	if err == nil {
		err = c.Send(ctx, profileOp, bufferOf(snapshot.Events), 0, 0, Standard)
	}
	if errors.Is(err, mpierr.ErrRankFailed) {
		return nil // rank 0 has died or is not profiling, which is no failure of this rank
	}
	return err
}

func recvProfile(ctx context.Context, c *Comm, rank int) (snapshot profile.Snapshot, err error) {
	totals, err := recvAll[byte](ctx, c, profileOp, rank, 0)
	if err == nil {
		err = json.Unmarshal(totals, &snapshot)
	}
	if err == nil {
		snapshot.Events, err = recvAll[profile.Event](ctx, c, profileOp, rank, 0)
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
		file, fileErr = os.Create(path)
	}
	if file != nil {
		trace = profile.NewTraceWriter(file, own.Origin)
	}
	var summary profile.Summary
	for rank := range c.Size() {
		snapshot, err := own, error(nil)
		if rank != 0 {
			snapshot, err = recvProfile(ctx, c, rank)
		}
		if errors.Is(err, mpierr.ErrRankFailed) {
			summary.Missing(rank)
			continue
		}
		if err != nil {
			return cmp.Or(err, file.Close())
		}
		summary.Add(rank, snapshot)
		trace.Add(rank, snapshot)
	}
	text := summary.String()
	if file != nil {
		fileErr = errors.Join(trace.Close(), file.Close())
		if fileErr == nil {
			text += fmt.Sprintf("\ngompi: wrote the trace to %s; open it in Perfetto\n", path)
		}
	}
	_, err := io.WriteString(out, text)
	return cmp.Or(fileErr, err)
}
