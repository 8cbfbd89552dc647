package ess

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// With no process manager, rank 0 plays one. It leaves an invitation in the
// shared directory, and removes it when all have joined. A stale invitation
// does no harm: nobody answers to its key.

const (
	invitationHeader = "gompi-rendezvous-1"
	maxInvitation    = 4096
	// knockTimeout bounds one attempt on an invitation, whose host may be gone.
	knockTimeout = 5 * time.Second
)

// invitation is the content of a rendezvous file.
type invitation struct {
	endpoint netif.Endpoint
	secret   []byte
}

func (i invitation) String() string {
	return fmt.Sprintf("%s %s %x\n", invitationHeader, i.endpoint, i.secret)
}

func parseInvitation(text string) (i invitation, err error) {
	fields := strings.Fields(text)
	if len(text) > maxInvitation || len(fields) != 3 || fields[0] != invitationHeader {
		return i, errors.New("not a rendezvous file of this release")
	}
	if i.secret, err = hex.DecodeString(fields[2]); err != nil || len(i.secret) != keySize {
		return i, errors.New("a rendezvous file with a damaged key")
	}
	i.endpoint, err = netif.ParseEndpoint(fields[1])
	return i, err
}

// meeting is one rank's part in a rendezvous.
type meeting struct {
	h        *Handle
	path     string
	settings settings.Settings
}

func openRendezvous(ctx context.Context, life *lifeline, job string, s settings.Settings) error {
	h := life.h
	h.Job = fmt.Sprintf("%s.%d", job, h.Size)
	if err := os.MkdirAll(s.Rendezvous, 0o700); err != nil {
		return fmt.Errorf("GOMPI_RENDEZVOUS: %w", err)
	}
	info, err := os.Stat(s.Rendezvous)
	if err == nil {
		err = checkPrivate(s.Rendezvous, info, 0o022)
	}
	if err != nil {
		return err
	}
	m := meeting{h, filepath.Join(s.Rendezvous, "gompi."+h.Job), s}
	b := &rendezvousBoard{}
	var conn io.ReadWriteCloser
	if h.Rank == 0 {
		b.hub, conn, err = m.host(ctx)
	} else {
		conn, err = m.visit(ctx)
	}
	if err != nil {
		return err
	}
	b.pmiBoard = newPMIBoard(life, conn)
	if err := joinGuest(ctx, h, b); err != nil {
		b.close()
		return err
	}
	go b.watch(h.Rank == 1)
	return nil
}

func checkPrivate(path string, info fs.FileInfo, forbidden fs.FileMode) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() {
		return notPrivate(path, "belongs to another user")
	}
	if info.Mode()&forbidden != 0 {
		return notPrivate(path, fmt.Sprintf("has mode %04o", uint32(info.Mode().Perm())))
	}
	return nil
}

func (m meeting) config(role hello.Role, secret []byte) netif.Config {
	self := hello.New(hello.Identity{Role: role, Job: m.h.Job, Index: m.h.Rank}, m.h.Host)
	return netif.Config{Self: self, Key: hello.DeriveKey(secret, "rendezvous"), Settings: m.settings}
}

// knock connects to whoever wrote the present invitation.
func (m meeting) knock(ctx context.Context, role hello.Role) (*netif.Conn, []byte, error) {
	file, err := os.OpenFile(m.path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err == nil {
		err = checkPrivate(m.path, info, 0o077)
	}
	if err != nil {
		return nil, nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxInvitation+1))
	if err != nil {
		return nil, nil, err
	}
	i, err := parseInvitation(string(text))
	if err != nil {
		return nil, nil, fmt.Errorf("%q: %w", m.path, err)
	}
	ctx, cancel := context.WithTimeout(ctx, knockTimeout)
	defer cancel()
	conn, err := netif.Dial(ctx, m.config(role, i.secret), i.endpoint, hello.Identity{Role: hello.Rank, Job: m.h.Job})
	return conn, i.secret, err
}

func (m meeting) visit(ctx context.Context) (*netif.Conn, error) {
	// Rank 0 has the same limit and knows who is missing, so let it speak first.
	deadline := time.Now().Add(m.settings.PeerTimeout + lossGrace)
	for pause := time.Millisecond; ; pause = min(2*pause, 10*pollInterval) {
		conn, secret, err := m.knock(ctx, hello.Rank)
		if _, skew := errors.AsType[*hello.MismatchError](err); err == nil || skew {
			m.h.Key = secret
			return conn, err
		}
		if time.Now().After(deadline) {
			return nil, rankZeroMissing(m.settings.PeerTimeout, err)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
		// Changing the directory drops an NFS client's memory that the file is missing.
		if errors.Is(err, fs.ErrNotExist) && pause > pollInterval {
			_ = os.Chtimes(m.settings.Rendezvous, time.Now(), time.Now())
		}
	}
}

func (m meeting) host(ctx context.Context) (*hub, io.ReadWriteCloser, error) {
	m.h.Key = newKey()
	listener, err := netif.Listen(m.config(hello.Rank, m.h.Key))
	if err != nil {
		return nil, nil, err
	}
	if err := m.invite(ctx, invitation{listener.Endpoint(), m.h.Key}); err != nil {
		_ = listener.Close()
		return nil, nil, err
	}
	hub, own := startHub(m.h, listener, m.settings.PeerTimeout, func() { _ = os.Remove(m.path) })
	return hub, own, nil
}

// invite makes the file appear whole, and never over a live job's.
func (m meeting) invite(ctx context.Context, i invitation) error {
	draft, err := os.CreateTemp(m.settings.Rendezvous, ".gompi")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(i.String())
	if err = errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), m.path); err == nil {
		return nil
	}
	if conn, _, err := m.knock(ctx, hello.Tool); err == nil {
		_ = conn.Close()
		return sameJobRunning(m.path)
	}
	return os.Rename(draft.Name(), m.path)
}

// rendezvousBoard is a PMI-1 conversation with rank 0.
type rendezvousBoard struct {
	*pmiBoard
	hub *hub // on rank 0
}

func (b *rendezvousBoard) close() {
	if b.hub != nil {
		b.hub.close()
	}
	b.client.Close()
}

func (b *rendezvousBoard) Abort(code int, message string) {
	if b.hub != nil {
		b.hub.abort(code, message)
	}
	b.pmiBoard.Abort(code, message)
}

// Finalize on rank 0 waits for the others, who may still need its store.
func (b *rendezvousBoard) Finalize(ctx context.Context) error {
	defer b.close()
	if err := b.pmiBoard.Finalize(ctx); err != nil || b.hub == nil {
		return err
	}
	select {
	case <-b.hub.empty:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
