package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// pmixSession is what a rank can ask of any PMIx server.
type pmixSession struct {
	*managerWatch
	client *pmix.Client
}

func openPMIx(ctx context.Context, monitor *managerWatch, target pmix.Target, opts ess.Options) error {
	monitor.h.Job = target.Proc.Namespace
	client, err := pmix.Dial(ctx, target, monitor.onPMIxEvent)
	if _, unreachable := errors.AsType[*net.OpError](err); ctx.Err() == nil && (unreachable || socket.HungUp(err)) {
		return noServer(err)
	} else if err != nil {
		return err
	}
	session := pmixSession{monitor, client}
	if err := session.join(ctx, target.Proc, opts); err != nil {
		client.Close()
		return fromPMIx(err)
	}
	go func() {
		<-client.Done()
		monitor.onLoss(monitor.firstOnNode())
	}()
	return nil
}

func (s pmixSession) join(ctx context.Context, self pmix.Proc, opts ess.Options) error {
	if pmix.IsGompis(self.Namespace) {
		return joinGompi(ctx, s, self, opts)
	}
	info, err := s.client.JobInfo(ctx, self)
	if err != nil {
		return err
	}
	size, ok := info.Int(pmix.KeyJobSize)
	if !ok {
		return fmt.Errorf("the server's job info lacks %s", pmix.KeyJobSize)
	}
	s.h.Size, s.h.FragileFence = int(size), true
	return joinGuest(ctx, s.h, stockPMIx{s})
}

func (s pmixSession) wholeJob() []pmix.Proc {
	return []pmix.Proc{{Namespace: s.h.Job, Rank: pmix.RankWildcard}}
}

func pmixProc(p procid.ID) pmix.Proc { return pmix.Proc{Namespace: p.Job, Rank: pmix.Rank(p.Rank)} }

// classified gives an error a second identity, without changing its text.
type classified struct{ error, class error }

func (c classified) Error() string   { return c.error.Error() }
func (c classified) Unwrap() []error { return []error{c.error, c.class} }

// fromPMIx lets callers test a PMIx error against this package's.
func fromPMIx(err error) error {
	if errors.Is(err, pmix.ErrDisconnected) {
		return ess.ErrServerLost
	}
	status, _ := errors.AsType[pmix.Status](err)
	switch status {
	case pmix.StatusNotFound:
		return classified{err, ess.ErrNotFound}
	case pmix.StatusDuplicateKey, pmix.StatusExists:
		return classified{err, ess.ErrExists}
	case pmix.StatusProcAborted, pmix.StatusExitNoFinalize, pmix.StatusUnreachable, pmix.StatusLostConnection:
		return classified{err, ess.ErrRankFailed}
	case pmix.StatusUnsupported:
		return classified{err, ess.ErrUnsupported}
	default:
		return err
	}
}

func (s pmixSession) Publish(ctx context.Context, name, value string) error {
	return ess.NameError(name, fromPMIx(s.client.Publish(ctx, pmix.Infos{{Key: name, Value: pmix.String(value)}})))
}

func (s pmixSession) Lookup(ctx context.Context, name string, wait bool) (string, error) {
	var infos pmix.Infos
	if wait {
		infos = pmix.Infos{{Key: pmix.KeyWait, Value: pmix.Bool(true)}}
	}
	value, err := s.client.Lookup(ctx, name, infos)
	text, isText := pmix.AsString(value)
	if err == nil && !isText {
		err = errors.New("its value is not text")
	}
	return text, ess.NameError(name, fromPMIx(err))
}

func (s pmixSession) Unpublish(ctx context.Context, name string) error {
	return ess.NameError(name, fromPMIx(s.client.Unpublish(ctx, name)))
}

func (s pmixSession) Finalize(ctx context.Context) error {
	s.release()
	return s.client.Finalize(ctx)
}

// stockPMIx is the exchanger of a PMIx server other than gompi's.
type stockPMIx struct{ pmixSession }

func roundKey(round int) string { return fmt.Sprintf("gompi.round%d", round) }

func (s stockPMIx) exchange(ctx context.Context, round int, note []byte) error {
	if len(note) > 0 {
		if err := s.client.Commit(ctx, []pmix.KVal{{Key: roundKey(round), Value: pmix.Bytes(note)}}); err != nil {
			return fromPMIx(err)
		}
	}
	// Without collecting, a server may answer from what it fetched in an earlier round.
	return fromPMIx(s.client.Fence(ctx, s.wholeJob(), pmix.Infos{{Key: pmix.KeyCollect, Value: pmix.Bool(true)}}))
}

func (s stockPMIx) read(ctx context.Context, round, rank int) ([]byte, error) {
	peer, key := pmixProc(procid.ID{Job: s.h.Job, Rank: rank}), roundKey(round)
	answer, err := s.client.Get(ctx, peer, key, nil)
	if err != nil {
		return nil, fromPMIx(err)
	}
	for _, data := range answer {
		for _, kv := range data.KVals {
			if note, ok := kv.Value.(pmix.Bytes); ok && kv.Key == key && data.Proc == peer {
				return note, nil
			}
		}
	}
	return nil, ess.ErrNotFound
}

func (s stockPMIx) Abort(code int, message string) {
	s.beginAbort(code, message, s.client.Done())
	sayLast(message) // other servers drop the text, or bury it
	ctx, cancel := context.WithTimeout(context.Background(), grace.AbortAnswer)
	_ = s.client.Abort(ctx, code, "") // the exit ends the job if this did not
	cancel()
	os.Exit(code)
}
