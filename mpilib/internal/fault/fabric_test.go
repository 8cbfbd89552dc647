//go:build linux && cgo && !gompi_portable

package fault_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
	_ "github.com/gompi-hpc/gompi/mpilib/ofi"
	"github.com/gompi-hpc/gompi/test/fabrics"
	"github.com/gompi-hpc/gompi/test/model/colltest"
	"github.com/gompi-hpc/gompi/test/model/faultmodel"
	"github.com/gompi-hpc/gompi/test/model/modelcheck"
)

func newFabricJob(nodes []int) *core.InProcessJob {
	job := core.NewInProcessJob(nodes)
	job.UseTransports("ofi")
	return job
}

// A real provider takes long to open an endpoint, so it gets one seed.
func TestTheFaultModelHoldsOverLibfabric(t *testing.T) {
	fabrics.Each(t, fabrics.Selected(fabrics.StrictVerbs), func(t *testing.T, c fabrics.Config) {
		jobs := 1
		if fabrics.Whole() && c.IsStrict() {
			jobs = *seeds
		}
		for _, call := range faultmodel.Calls() {
			t.Run(call, func(t *testing.T) {
				t.Parallel()
				for seed := range jobs {
					t.Run(fmt.Sprint(seed), func(t *testing.T) { play(t, call, seed, newFabricJob) })
				}
			})
		}
	})
}

func TestFeaturesAndCollectivesMatchSerialModelsOverLibfabric(t *testing.T) {
	fabrics.Each(t, fabrics.Selected(fabrics.StrictCXI, fabrics.StrictEFA, fabrics.RxM2), func(t *testing.T, _ fabrics.Config) {
		nodes, rounds, dir := []int{0, 1, 2}, uint64(1), t.TempDir()
		if fabrics.Whole() {
			nodes, rounds = []int{0, 1, 2, 3, 4}, 6
		}
		failure := run(t, newFabricJob, nodes, nil, func(c *mpi.Comm) {
			if err := checkModels(t.Context(), c, rounds, dir); err != nil {
				t.Error(err)
				c.Abort(1, err)
			}
		}, nil)
		if failure != nil {
			t.Error(failure)
		}
	})
}

func checkModels(ctx context.Context, c *mpi.Comm, rounds uint64, dir string) error {
	for seed := range rounds {
		for _, check := range modelcheck.Checks {
			if err := check.Run(ctx, c, seed, dir); err != nil {
				return err
			}
		}
		if err := colltest.Sweep(ctx, c, seed, 1, 1<<20); err != nil {
			return err
		}
	}
	return nil
}
