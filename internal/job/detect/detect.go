// Package detect works out which launcher started this process.
//
// Each ESS component looks at the environment and answers "not mine", "mine" or
// "mine but broken". Launchers nest and leave their variables behind, so a claim
// also says how close to the process its launcher is, and the closest wins. A
// broken winner is an error: it never gives way to a job of size 1.
//
// The package joins no job and changes nothing, so `gompi info` can use it.
package detect

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// Verdict is a component's answer.
type Verdict int

// The verdicts.
const (
	NotMine Verdict = iota
	Mine
	Broken
)

func (v Verdict) String() string { return [...]string{"not mine", "mine", "mine but broken"}[v] }

// Method is how the ranks find each other.
type Method int

// The methods.
const (
	Alone      Method = iota // a job of size 1
	PMIx                     // see Answer.Target
	PMI                      // see Answer.FD
	Rendezvous               // see Answer.JobID
)

// closeness orders claims. No two components use the same one, so none tie.
type closeness int

const (
	byDefault      closeness = iota + 1 // nothing suggests a launcher
	asSlurmTask                         // a Slurm task, perhaps only by inheritance
	asStrayRank                         // a rank of some mpiexec, with no way to reach it
	asCrayRank                          // a PALS or ALPS rank
	bySlurmManager                      // the step's own process manager
	byOwnManager                        // a process manager that may run inside any of those
	asChild                             // the parent process has taken the rank
)

// Answer is what one component makes of the environment.
type Answer struct {
	Component string
	Verdict   Verdict
	Reason    string // for Broken, the whole message to the user

	Method     Method
	Rank, Size int         // Size is 0 under PMIx, whose server tells it
	Host       string      // the launcher's name for this node, if it gives one
	Target     pmix.Target // under PMIx
	Gompi      bool        // under PMIx: the server is gompi's
	FD         int         // under PMI
	JobID      string      // under Rendezvous

	// Echo marks a fault that every rank sees and that rank 0 reports.
	Echo bool
	// Shared marks a fault that any of the ranks may see, and that one on each node reports.
	Shared bool

	closeness closeness
}

// Environment is what the components look at.
type Environment struct {
	Getenv   func(name string) string
	Settings settings.Settings
	// InheritedSocket reports whether fd is a socket that came through exec.
	InheritedSocket func(fd int) bool
	// RankMark returns the gompi rank that this process was meant to be. The size is 0 if there is none.
	RankMark func() (rank, size int)
}

// Process returns this process's environment. On Linux, rankMark is rankmark.Own.
func Process(s settings.Settings, rankMark func() (rank, size int)) Environment {
	return Environment{os.Getenv, s, inheritedSocket, rankMark}
}

func inheritedSocket(fd int) bool {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0 && // Go opens its own with the flag
		unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK
}

// Select returns the deciding answer, and every component's. The deciding one
// is Mine or Broken.
func Select(env Environment) (chosen Answer, all []Answer) {
	all = []Answer{env.slurm(), env.alps(), env.standalone()}
	best := 0
	for i, name := range [...]string{"slurm", "alps", "standalone"} {
		all[i].Component = name
		if all[i].closeness > all[best].closeness {
			best = i
		}
	}
	why := ", but " + all[best].Component + " has a closer claim"
	for i := range all {
		if all[i].Component == env.Settings.ESS && all[best].closeness != asChild {
			best, why = i, ", but GOMPI_ESS is "+env.Settings.ESS
			if all[i].Verdict == NotMine {
				all[i].Verdict, all[i].Reason = Broken, forcedInVain(all[i])
			}
		}
	}
	for i, a := range all {
		if i != best && a.Verdict != NotMine {
			all[i] = Answer{Component: a.Component, Reason: claimSummaries[a.closeness] + why}
		}
	}
	return all[best], all
}

var claimSummaries = [...]string{
	byDefault:      "it could run a job of size 1",
	asSlurmTask:    "Slurm's variables are set",
	asStrayRank:    "an mpiexec's variables are set",
	asCrayRank:     "a Cray launcher's variables are set",
	bySlurmManager: "the step has a process manager",
	byOwnManager:   "a process manager's variables are set",
}

func notMine(reason string) Answer { return Answer{Reason: reason} }

func alone(c closeness, reason string) Answer {
	return Answer{Verdict: Mine, Reason: reason + ": a job of size 1", Size: 1, closeness: c}
}

func broken(c closeness, reason string) Answer {
	return Answer{Verdict: Broken, Reason: reason, closeness: c}
}

func (env Environment) has(name string) bool { return env.Getenv(name) != "" }

// number reads a rank or a size.
func (env Environment) number(name string) (int, error) {
	n, err := strconv.ParseUint(env.Getenv(name), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, not a whole number", name, env.Getenv(name))
	}
	return int(n), nil
}

// digest condenses the values of some variables.
func (env Environment) digest(names ...string) string {
	var values strings.Builder
	for _, name := range names {
		values.WriteString(env.Getenv(name) + "\x00")
	}
	sum := sha256.Sum256([]byte(values.String()))
	return hex.EncodeToString(sum[:8])
}

// TakenVariable holds the [Environment.Identity] of a rank while it is in its
// job, which tells its child processes that they are not that rank.
const TakenVariable = "GOMPI_INTERNAL_RANK_TAKEN"

// Identity differs between any two ranks of any launcher.
func (env Environment) Identity() string {
	return env.digest(pmix.EnvNamespace, pmix.EnvRank, "PMI_FD", "PMI_RANK", "SLURM_JOB_ID", "SLURM_STEP_ID",
		"SLURM_PROCID", "PALS_APID", "PALS_RANKID", "ALPS_APP_ID", "ALPS_APP_PE")
}
