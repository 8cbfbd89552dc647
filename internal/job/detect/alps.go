package detect

import (
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/job/detect/internal/apinfo"
)

// The alps component serves a rank of Cray's launchers, ALPS and PALS. Neither
// gives it a key-value store, so the ranks meet through GOMPI_RENDEZVOUS. It
// does not use Cray's PMI, nor the ALPS calls that would give the job's size.

func (env Environment) alps() Answer {
	var a Answer
	switch {
	case env.has("PALS_RANKID") || env.has("PALS_APID"): // first, as PALS's aprun sets ALPS_* too
		a = env.underPALS()
	case env.has("ALPS_APP_PE") || env.has("ALPS_APP_ID"):
		a = env.underALPS()
	default:
		return notMine("neither PALS_APID nor ALPS_APP_ID is set")
	}
	switch {
	case a.Verdict == Broken:
		return a
	case a.Size == 1:
		return alone(asCrayRank, "the only rank of "+a.Reason)
	case env.Settings.Rendezvous == "":
		return echoed(a.Rank, noRendezvous(a.Reason, a.Size))
	}
	// Application ids repeat across systems that may share the directory.
	a.JobID = "alps." + env.digest("PALS_APID", "ALPS_APP_ID", "SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "PBS_JOBID")
	a.Verdict, a.Method = Mine, Rendezvous
	a.closeness = asCrayRank
	a.Reason += ", through GOMPI_RENDEZVOUS"
	return a
}

// echoed is a fault that all ranks share.
func echoed(rank int, reason string) Answer {
	a := broken(asCrayRank, reason)
	a.Echo = rank > 0
	return a
}

func (env Environment) underPALS() Answer {
	rank, err := env.crayRank("PALS_RANKID", "PALS_APID")
	if err != nil {
		return broken(asCrayRank, badVariables("PALS", err))
	}
	path := env.Getenv("PALS_APINFO")
	file, err := os.Open(path)
	if err != nil {
		return broken(asCrayRank, badApinfo(path, err))
	}
	defer func() { _ = file.Close() }()
	place, err := apinfo.Read(file, rank)
	if err != nil {
		return broken(asCrayRank, badApinfo(path, err))
	}
	return Answer{Reason: "PALS", Rank: rank, Size: place.Size, Host: place.Host}
}

func (env Environment) underALPS() Answer {
	rank, err := env.crayRank("ALPS_APP_PE", "ALPS_APP_ID")
	size := env.Settings.Size
	switch {
	case err != nil:
		return broken(asCrayRank, badVariables("aprun", err))
	case size == 0:
		return echoed(rank, noSize)
	case rank >= size:
		a := broken(asCrayRank, sizeTooSmall(rank, size))
		a.Echo = rank > size
		return a
	}
	return Answer{Reason: "aprun", Rank: rank, Size: size}
}

func (env Environment) crayRank(rankName, idName string) (int, error) {
	if !env.has(idName) {
		return 0, fmt.Errorf("%s is not set", idName)
	}
	return env.number(rankName)
}
