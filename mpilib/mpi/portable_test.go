//go:build !linux || gompi_portable

package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

const mainVariable = "MPI_TEST_MAIN"

// TestMainRunsAloneOrNotAtAll runs itself, since Main ends its process.
func TestMainRunsAloneOrNotAtAll(t *testing.T) {
	if os.Getenv(mainVariable) != "" {
		mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
			fmt.Println("ran as a job of", c.Size())
			return errors.Join(c.Barrier(ctx), errors.New("on purpose")) // a test may not exit with 0
		})
	}
	const (
		ran     = "ran as a job of 1"
		refused = "only a build for Linux can"
		pmix    = "PMIX_NAMESPACE=job PMIX_RANK=1 PMIX_SERVER_URI41=server.0;tcp4://127.0.0.1:0 "
		step    = "SLURM_JOB_ID=41 SLURM_STEP_ID=0 SLURM_PROCID=0 "
	)
	for name, c := range map[string]struct{ variables, want string }{
		"no launcher":         {"", ran},
		"the only task":       {step + "SLURM_STEP_NUM_TASKS=1", ran},
		"asked to be alone":   {"PMI_SIZE=2 GOMPI_ESS=standalone", ran},
		"Open MPI":            {pmix + "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2", "rank 1 cannot join its job (Open MPI's mpirun, through PMIx): " + refused},
		"a PMIx server":       {pmix, refused},
		"MPICH":               {"PMI_FD=3 PMI_RANK=0 PMI_SIZE=2 MPI_LOCALRANKID=0", "rank 0 cannot join its job (MPICH's mpiexec, through PMI-1): " + refused},
		"MPICH, in a wrapper": {"PMI_FD=99 PMI_RANK=1 PMI_SIZE=2", "this is one of 2 ranks"},
		"one of two tasks":    {step + "SLURM_STEP_NUM_TASKS=2", "this is one of 2 Slurm tasks"},
		"ALPS":                {"ALPS_APP_ID=7 ALPS_APP_PE=0 GOMPI_SIZE=2 GOMPI_RENDEZVOUS=" + t.TempDir(), refused},
	} {
		t.Run(name, func(t *testing.T) {
			inner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestMainRunsAloneOrNotAtAll$")
			inner.Env = append(strings.Fields(c.variables), mainVariable+"=1", "GOMPI_CONF=/dev/null")
			inner.ExtraFiles = []*os.File{newSocket(t)}
			bytes, err := inner.CombinedOutput()
			output := string(bytes)
			if err == nil || !strings.Contains(output, c.want) || c.want != ran && strings.Contains(output, ran) {
				t.Errorf("want a failure with %q, got %v:\n%s", c.want, err, output)
			}
		})
	}
}

func newSocket(t *testing.T) *os.File {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	mustWork(t, err)
	socket := os.NewFile(uintptr(fd), "PMI")
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

func TestInitRefusesALaunchersRank(t *testing.T) {
	t.Setenv("PMIX_NAMESPACE", "job")
	t.Setenv("PMIX_RANK", "0")
	t.Setenv("PMIX_SERVER_URI41", "server.0;tcp4://127.0.0.1:0")
	_, err := mpi.Init(t.Context())
	wantError(t, err, mpi.ErrNoLauncher, "gompi: rank 0 cannot join its job")
}

func TestPortsFailOnEveryRank(t *testing.T) {
	path := filepath.Join(t.TempDir(), "port")
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		_, err := c.Accept(t.Context(), path)
		failsWith(t, err, errors.ErrUnsupported, "only a build for Linux has ports")
		_, err = c.Connect(t.Context(), path)
		failsWith(t, err, errors.ErrUnsupported, "only a build for Linux has ports")
		mustWork(t, c.Barrier(t.Context()))
	})
}
