package fault_test

import (
	"context"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// Every error is dropped, so only the library can fail the job.
func TestAgreementsThatDoNotMatchFailTheJob(t *testing.T) {
	const (
		missed = "closed the communicator or its session instead"
		mixed  = "called Shrink"
	)
	ctx := t.Context()
	done, cancel := context.WithCancel(ctx)
	cancel()
	agrees := func(ctx context.Context) func(*mpi.Comm) {
		return func(c *mpi.Comm) { _, _ = c.Agree(ctx, true) }
	}
	shrinks := func(ctx context.Context) func(*mpi.Comm) {
		return func(c *mpi.Comm) { _, _ = c.Shrink(ctx) }
	}
	finishes := func(*mpi.Comm) {}
	for name, test := range map[string]struct {
		odd, others func(*mpi.Comm)
		want        string // empty if the program is right
	}{
		"it finishes":                {finishes, agrees(ctx), missed},
		"it revokes and finishes":    {(*mpi.Comm).Revoke, agrees(ctx), missed},
		"it closes the communicator": {func(c *mpi.Comm) { _ = c.Close(ctx) }, agrees(ctx), missed},
		"all give up":                {shrinks(done), agrees(done), mixed},
		"it gives up an Agree":       {agrees(done), agrees(ctx), ""},
		"it gives up a Shrink":       {shrinks(done), shrinkAndAgree, ""},
		"it leaves before a Shrink":  {finishes, shrinks(ctx), ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, nodes := range [][]int{{0, 0, 0}, {0, 1, 2}} {
				for odd := range nodes {
					failure := run(t, core.NewInProcessJob, nodes, nil, func(world *mpi.Comm) {
						c, _ := world.Dup(ctx)
						_ = world.Barrier(ctx)
						if c.Rank() == odd {
							test.odd(c)
						} else {
							test.others(c)
						}
					}, nil)
					if (failure == nil) != (test.want == "") || failure != nil && !strings.Contains(failure.Error(), test.want) {
						t.Errorf("on nodes %v, with rank %d the odd one, the job ended with %v, want %q", nodes, odd, failure, test.want)
					}
				}
			}
		})
	}
}

func shrinkAndAgree(c *mpi.Comm) {
	if rest, err := c.Shrink(context.Background()); err == nil {
		_, _ = rest.Agree(context.Background(), true)
	}
}
