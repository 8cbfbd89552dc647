package client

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

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// With no process manager, rank 0 plays one. It writes a rendezvous file in the
// shared directory, and removes it when all have joined. A stale file
// does no harm: nobody answers to its key.

const (
	rendezvousHeader  = "gompi-rendezvous-1"
	maxRendezvousFile = 4096
	// dialTimeout bounds one attempt to reach rank 0, whose host may be gone.
	dialTimeout = 5 * time.Second
)

// rendezvousFile is the content of a rendezvous file.
type rendezvousFile struct {
	endpoint netif.Endpoint
	secret   []byte
}

func (f rendezvousFile) String() string {
	return fmt.Sprintf("%s %s %x\n", rendezvousHeader, f.endpoint, f.secret)
}

func parseRendezvousFile(text string) (f rendezvousFile, err error) {
	fields := strings.Fields(text)
	if len(text) > maxRendezvousFile || len(fields) != 3 || fields[0] != rendezvousHeader {
		return f, errors.New("not a rendezvous file of this release")
	}
	f.secret, err = hex.DecodeString(fields[2])
	if err != nil || len(f.secret) != ess.KeySize {
		return f, errors.New("a rendezvous file with a damaged key")
	}
	f.endpoint, err = netif.ParseEndpoint(fields[1])
	return f, err
}

// rendezvous is one rank's part in a rendezvous.
type rendezvous struct {
	h        *ess.Handle
	path     string
	settings settings.Settings
}

func openRendezvous(ctx context.Context, monitor *managerWatch, job string, s settings.Settings) error {
	h := monitor.h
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
	r := rendezvous{h, filepath.Join(s.Rendezvous, "gompi."+h.Job), s}
	b := &rendezvousExchanger{}
	var conn io.ReadWriteCloser
	if h.Rank == 0 {
		b.hub, conn, err = r.listen(ctx)
	} else {
		conn, err = r.connect(ctx)
	}
	if err != nil {
		return err
	}
	b.pmiExchanger = newPMIExchanger(monitor, conn)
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

func (r rendezvous) config(role hello.Role, secret []byte) netif.Config {
	self := hello.New(role, procid.ID{Job: r.h.Job, Rank: r.h.Rank}, r.h.Host)
	return netif.Config{Self: self, Key: hello.DeriveKey(secret, "rendezvous"), Settings: r.settings}
}

// dialRankZero connects to whoever wrote the present rendezvous file.
func (r rendezvous) dialRankZero(ctx context.Context, role hello.Role) (*netif.Conn, []byte, error) {
	file, err := os.OpenFile(r.path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err == nil {
		err = checkPrivate(r.path, info, 0o077)
	}
	if err != nil {
		return nil, nil, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxRendezvousFile+1))
	if err != nil {
		return nil, nil, err
	}
	content, err := parseRendezvousFile(string(text))
	if err != nil {
		return nil, nil, fmt.Errorf("%q: %w", r.path, err)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := netif.Dial(ctx, r.config(role, content.secret), content.endpoint, hello.Rank, procid.ID{Job: r.h.Job})
	return conn, content.secret, err
}

func (r rendezvous) connect(ctx context.Context) (*netif.Conn, error) {
	// Rank 0 has the same limit and knows who is missing, so let it speak first.
	deadline := time.Now().Add(r.settings.PeerTimeout + grace.ManagerLoss)
	for pause := time.Millisecond; ; pause = min(2*pause, 10*pollInterval) {
		conn, secret, err := r.dialRankZero(ctx, hello.Rank)
		if _, skew := errors.AsType[*hello.MismatchError](err); err == nil || skew {
			r.h.Key = secret
			return conn, err
		}
		if time.Now().After(deadline) {
			return nil, rankZeroMissing(r.settings.PeerTimeout, err)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
		// Changing the directory drops an NFS client's memory that the file is missing.
		if errors.Is(err, fs.ErrNotExist) && pause > pollInterval {
			_ = os.Chtimes(r.settings.Rendezvous, time.Now(), time.Now())
		}
	}
}

func (r rendezvous) listen(ctx context.Context) (*hub, io.ReadWriteCloser, error) {
	r.h.Key = ess.NewKey()
	listener, err := netif.Listen(r.config(hello.Rank, r.h.Key))
	if err != nil {
		return nil, nil, err
	}
	if err := r.writeFile(ctx, rendezvousFile{listener.Endpoint(), r.h.Key}); err != nil {
		_ = listener.Close()
		return nil, nil, err
	}
	hub, own := startHub(r.h, listener, r.settings.PeerTimeout, func() { _ = os.Remove(r.path) })
	return hub, own, nil
}

// writeFile makes the file appear whole, and never over a live job's.
func (r rendezvous) writeFile(ctx context.Context, content rendezvousFile) error {
	draft, err := os.CreateTemp(r.settings.Rendezvous, ".gompi")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(content.String())
	err = errors.Join(err, draft.Close())
	if err != nil {
		return err
	}
	if err := os.Link(draft.Name(), r.path); err == nil {
		return nil
	}
	if conn, _, err := r.dialRankZero(ctx, hello.Tool); err == nil {
		_ = conn.Close()
		return sameJobRunning(r.path)
	}
	return os.Rename(draft.Name(), r.path)
}

// rendezvousExchanger is a PMI-1 conversation with rank 0.
type rendezvousExchanger struct {
	*pmiExchanger
	hub *hub // on rank 0
}

func (b *rendezvousExchanger) close() {
	if b.hub != nil {
		b.hub.close()
	}
	b.client.Close()
}

func (b *rendezvousExchanger) Abort(code int, message string) {
	if b.hub != nil {
		b.hub.abort(code, message)
	}
	b.pmiExchanger.Abort(code, message)
}

// Finalize on rank 0 waits for the others, who may still need its store.
func (b *rendezvousExchanger) Finalize(ctx context.Context) error {
	defer b.close()
	if err := b.pmiExchanger.Finalize(ctx); err != nil || b.hub == nil {
		return err
	}
	select {
	case <-b.hub.empty:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
