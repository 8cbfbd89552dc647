//go:build linux && cgo && !gompi_portable

package core

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/ofi"
	"github.com/gompi-hpc/gompi/test/fabrics"
)

// countedOFI is the libfabric transport under another name, which counts the transfers that it begins.
type countedOFI struct {
	*ofi.Transport
	transport.Engine
	rank int
}

var ofiReads, ofiWrites [2]atomic.Int64 // by rank

func init() {
	transport.Register(transport.Driver{Name: "counted-ofi", Reach: transport.OwnJob, Open: openCountedOFI})
}

func openCountedOFI(engine transport.Engine, config transport.Config) (transport.Transport, error) {
	t := &countedOFI{Engine: engine, rank: config.Self.Rank}
	inner, err := ofi.Driver.Open(t, config)
	t.Transport, _ = inner.(*ofi.Transport)
	return t, err
}

func (*countedOFI) Name() string { return "counted-ofi" }

func (t *countedOFI) Attach(_ transport.Transport, id procid.ID, install func(int)) bool {
	return t.Engine.Attach(t, id, install)
}

func (t *countedOFI) Read(peer int, dst []byte, from transport.Remote, done transport.Completion) bool {
	return countIf(t.Transport.Read(peer, dst, from, done), &ofiReads[t.rank])
}

func (t *countedOFI) Write(peer int, src []byte, to transport.Remote, done transport.Completion) bool {
	return countIf(t.Transport.Write(peer, src, to, done), &ofiWrites[t.rank])
}

func countIf(begun bool, count *atomic.Int64) bool {
	if begun {
		count.Add(1)
	}
	return begun
}

// Were the accesses messages, the target would read the puts, and nobody would write.
func TestWindowsUseTheProvidersReadsAndWrites(t *testing.T) {
	fabrics.Each(t, fabrics.Selected(fabrics.RxM2, fabrics.StrictCXI), func(t *testing.T, _ fabrics.Config) {
		job := NewInProcessJob([]int{0, 1})
		job.settings.Transports = []string{"counted-ofi"}
		src, dst := randomBytes(longRuns*longRun), make([]byte, longRuns*longRun)
		runRanks(t, job, 2, func(c *Comm) {
			ctx, part := t.Context(), make([]byte, len(src))
			w, err := c.NewWindow(ctx, "create", part, WindowType{}, nil)
			check(t, err)
			for at := 0; c.Rank() == 0 && at < len(src); at += longRun {
				w.Start(putTo1(src[at:][:longRun], at))
			}
			check(t, w.Fence(ctx, "fence"))
			if c.Rank() == 0 {
				w.Start(getFrom1(dst, 0))
			} else if !bytes.Equal(part, src) {
				t.Error("the puts had not all arrived at the fence")
			}
			check(t, w.Close(ctx, "free"))
		})
		if !bytes.Equal(dst, src) {
			t.Error("the get did not arrive")
		}
		if writes, reads := ofiWrites[0].Load(), ofiReads[0].Load(); writes != longRuns || reads != 1 {
			t.Errorf("the origin began %d writes and %d reads, want %d and 1", writes, reads, longRuns)
		}
		if n := ofiWrites[1].Load() + ofiReads[1].Load(); n != 0 {
			t.Errorf("the target began %d transfers", n)
		}
	})
}
