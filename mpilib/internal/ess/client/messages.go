package client

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

func say(message string) { fmt.Fprintf(os.Stderr, "gompi: %s\n", message) }

func rankOn(rank int, host string) string { return fmt.Sprintf("rank %d on %s", rank, host) }

func who(h *ess.Handle) string { return rankOn(h.Rank, h.Host) }

var (
	errJoinedTwice = errors.New("this process is already a rank of its job; call Init once, and Dup the communicator for each user of it")
	errOtherMPI    = errors.New("every rank must use gompi's, by being built with it or by gompi exec")
)

func cannotJoin(h *ess.Handle, err error) error {
	return fmt.Errorf("%s cannot join its job (%s): %w", who(h), h.Launcher, err)
}

func noServer(err error) error {
	return &launcherError{noServer: true, text: fmt.Sprintf("%v; unless the server has died, run the ranks in the node's "+
		"network namespace (in a container, use host networking), or unset PMIX_* variables left over from another job", err)}
}

func slowStart(waited time.Duration) string {
	return fmt.Sprintf("has waited %v for the job to start; a rank may have exited before Init, "+
		"which srun --mpi=gompi or gompi run would name", waited)
}

func lostManager(h *ess.Handle) string {
	return fmt.Sprintf("%s lost its process manager (%s), which died or was killed; ending", who(h), h.Launcher)
}

func needsGompi(h *ess.Handle, service string) error {
	return fmt.Errorf("%s needs srun --mpi=gompi or gompi run, and this job runs under %s: %w", service, h.Launcher, ess.ErrUnsupported)
}

func notPrivate(path, problem string) error {
	return fmt.Errorf("%q %s; GOMPI_RENDEZVOUS must be a directory that is yours and that only you can write", path, problem)
}

func sameJobRunning(path string) error {
	return fmt.Errorf("a running job with the same application id holds %q; give each job its own GOMPI_RENDEZVOUS", path)
}

func rankZeroMissing(waited time.Duration, last error) error {
	return fmt.Errorf("no word from rank 0 in %v (%w); check that all nodes share GOMPI_RENDEZVOUS, or raise GOMPI_PEER_TIMEOUT", waited, last)
}

func ranksMissing(ranks []int, waited time.Duration) string {
	return fmt.Sprintf("%s did not join in %v; check the job's size and that all nodes share GOMPI_RENDEZVOUS, "+
		"or raise GOMPI_PEER_TIMEOUT", rankset.Phrase(ranks), waited)
}

func rankClaimedTwice(rank int, host string) string {
	return rankOn(rank, host) + " joined twice or is out of range; give each job its own GOMPI_RENDEZVOUS"
}

func rankVanished(rank int, host string) string {
	return rankOn(rank, host) + " exited without finalizing, or was cut off; ending the job"
}
