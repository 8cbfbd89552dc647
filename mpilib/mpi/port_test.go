//go:build linux && !gompi_portable

package mpi_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestEachAcceptTakesOneConnect(t *testing.T) {
	path := filepath.Join(t.TempDir(), "port")
	onNodes(t, 6, "blocks", func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		pair, err := c.Split(ctx, c.Rank()/2, 0)
		mustWork(t, err)
		if first := c.Rank() / 2 * 2; first > 0 {
			ic, err := pair.Connect(ctx, path)
			mustWork(t, err)
			joins(t, ic, c, []int{0, 1}, []int{first, first + 1})
			return
		}
		for range 2 {
			ic, err := pair.Accept(ctx, path)
			mustWork(t, err)
			joins(t, ic, c, []int{0, 1}, ic.Merged().Group().RanksIn(c.Group())[2:])
		}
	}, expectMistakes)
}

func TestPortMisuseReachesEveryRank(t *testing.T) {
	dir := t.TempDir()
	other, stale := filepath.Join(dir, "other"), filepath.Join(dir, "stale")
	mustWork(t, os.WriteFile(other, []byte("results"), 0o600))
	mustWork(t, os.WriteFile(stale, []byte("gompi-port 1 1//127.0.0.1 "+strings.Repeat("00", 32)+"\n"), 0o600))
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		_, err := c.Accept(ctx, other)
		failsWith(t, err, mpi.ErrInvalid, "already exists")
		_, err = c.Connect(ctx, other)
		failsWith(t, err, mpi.ErrInvalid, "not a file that Accept wrote")
		_, err = c.Connect(ctx, "")
		failsWith(t, err, mpi.ErrInvalid, "path is empty")
		_, err = c.Connect(ctx, stale)
		failsWith(t, err, mpi.ErrRankFailed, "cannot reach the group")
		if c.Rank() == 0 {
			ctx = newLateContext(ctx)
		}
		_, err = c.Accept(ctx, filepath.Join(dir, "cancelled"))
		failsWith(t, err, mpi.ErrRevoked)
	}, expectMistakes)
	if left, _ := os.ReadDir(dir); len(left) != 2 {
		t.Errorf("the directory holds %v", left)
	}
}
