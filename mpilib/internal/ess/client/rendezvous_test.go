package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

func openRank(ctx context.Context, dir, job string, rank, size int) (*ess.Handle, error) {
	s := settings.Defaults()
	s.Rendezvous = dir
	h := &ess.Handle{Rank: rank, Size: size, Host: fmt.Sprint("n", rank%2)}
	return h, openRendezvous(ctx, &managerWatch{h: h}, job, s)
}

// exercise uses every service of a job whose ranks alternate between two nodes.
func exercise(ctx context.Context, h *ess.Handle) error {
	value := func(rank int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%s %d\n", h.Job, rank), 300*rank) }
	h.Put("value", value(h.Rank))
	h.Put("key", h.Key)
	if err := h.Commit(ctx); err != nil {
		return err
	}
	for rank := range h.Size {
		p := procid.ID{Job: h.Job, Rank: rank}
		got, err := h.Get(ctx, p, "value")
		key, _ := h.Get(ctx, p, "key")
		if err != nil || !bytes.Equal(got, value(rank)) || !bytes.Equal(key, h.Key) {
			return fmt.Errorf("wrong value or key from rank %d: %w", rank, err)
		}
		if _, err := h.Get(ctx, p, "absent"); !errors.Is(err, ess.ErrNotFound) {
			return fmt.Errorf("an absent key gave %w", err)
		}
		if host := h.HostOf(ctx, p); h.NodeOf(rank) != rank%2 || host != fmt.Sprint("n", rank%2) {
			return fmt.Errorf("rank %d is on node %d, %s", rank, h.NodeOf(rank), host)
		}
	}
	if h.Rank == 1 {
		if err := h.Publish(ctx, "a name", "a=value; "); err != nil {
			return err
		}
	}
	if got, err := h.Lookup(ctx, "a name", true); got != "a=value; " {
		return fmt.Errorf("looked up %q: %w", got, err)
	}
	if err := h.Publish(ctx, "a name", ""); !errors.Is(err, ess.ErrExists) {
		return fmt.Errorf("publishing twice gave %w", err)
	}
	if _, err := h.Spawn(ctx, nil); !errors.Is(err, ess.ErrUnsupported) {
		return fmt.Errorf("spawning gave %w", err)
	}
	return h.Fence(ctx)
}

func runRank(t *testing.T, dir, job string, rank, size int) {
	t.Helper()
	h, err := openRank(t.Context(), dir, job, rank, size)
	if err == nil {
		err = errors.Join(exercise(t.Context(), h), h.Finalize(t.Context()))
	}
	if err != nil {
		t.Errorf("rank %d of %s: %v", rank, job, err)
	}
}

func assertEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestConcurrentJobsMeetPastStaleFiles(t *testing.T) {
	dir := t.TempDir()
	dead, err := netif.Listen(netif.Config{Loopback: true, Settings: settings.Defaults()})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = dead.Close() }()
	stale := map[string]string{"fresh": "", "garbage": "\x00\x01", "reused-port": rendezvousFile{dead.Endpoint(), ess.NewKey()}.String()}
	var wg sync.WaitGroup
	for job, content := range stale {
		if content != "" {
			if err := os.WriteFile(filepath.Join(dir, "gompi."+job+".5"), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		for rank := 4; rank >= 0; rank-- {
			wg.Go(func() { runRank(t, dir, job, rank, 5) })
		}
	}
	wg.Wait()
	assertEmpty(t, dir)
}

func TestSecondJobWithTheSameIDIsRefused(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	wg.Go(func() { runRank(t, dir, "job", 0, 2) })
	for info := os.FileInfo(nil); info == nil; time.Sleep(time.Millisecond) {
		info, _ = os.Stat(filepath.Join(dir, "gompi.job.2"))
		if info != nil && info.Mode() != 0o600 {
			t.Errorf("the file has mode %v", info.Mode())
		}
	}
	if _, err := openRank(t.Context(), dir, "job", 0, 2); err == nil || !strings.Contains(err.Error(), "same application id") {
		t.Errorf("the second job's rank 0 got %v", err)
	}
	runRank(t, dir, "job", 1, 2)
	wg.Wait()
	assertEmpty(t, dir)
}

func TestDirectoryMustBePrivate(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	if _, err := openRank(t.Context(), dir, "job", 0, 2); err == nil || !strings.Contains(err.Error(), "has mode 0777") {
		t.Errorf("got %v", err)
	}
}

func TestCancelledRendezvousLeavesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for rank := range 2 {
		if _, err := openRank(ctx, dir, "job", rank, 2); !errors.Is(err, context.Canceled) {
			t.Errorf("rank %d got %v", rank, err)
		}
	}
	assertEmpty(t, dir)
}

func FuzzRendezvousFile(f *testing.F) {
	f.Add("gompi-rendezvous-1 4000/stack/10.0.0.1 " + strings.Repeat("ab", ess.KeySize) + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		i, err := parseRendezvousFile(text)
		if err != nil {
			return
		}
		if again, err := parseRendezvousFile(i.String()); err != nil || again.String() != i.String() {
			t.Errorf("%q came back as %q, %v", i, again, err)
		}
	})
}
