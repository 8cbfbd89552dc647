package suite

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/gompi-hpc/gompi/bench/internal/report"
)

// ServerLink is a link in the working directory to the gompid that steps run, when there is a baseline.
const ServerLink = "gompid"

// variants returns the builds of gompi that are measured.
func (o Options) variants() []string {
	if o.Baseline == "" {
		return []string{Ours}
	}
	return []string{Ours, Baseline}
}

func switchServer(gompid string) error {
	return errors.Join(os.Remove(ServerLink), os.Symlink(gompid, ServerLink))
}

// compareRings times the ring program of both checkouts in turn, and checks the ratio.
func (s *session) compareRings(what string, l layout, rounds int, ring func(variant string) command) {
	t := s.timeRings(l, []command{ring(Ours).as(Ours), ring(Baseline).as(Baseline)}, rounds)
	s.check(fmt.Sprintf("%s of %v against the baseline", what, l), report.Times, report.Ratio(t[Ours], t[Baseline]), 0)
}

// compareSteps runs each checkout's ranks under its own gompid.
func (s *session) compareSteps(l layout, rounds int) {
	s.compareRings("Step", l, rounds, func(variant string) command {
		c := s.srun(l, s.PMI, s.Program("ring", variant))
		c.gompid = s.Program("gompid", variant)
		return c
	})
	if err := switchServer(s.Program("gompid", Ours)); err != nil {
		s.fail("gompid", err)
	}
}

// compareDVMs runs each checkout's ranks in its own DVM.
func (s *session) compareDVMs(layouts []layout, rounds int) {
	dvm := func(variant, verb string, args ...string) command {
		return command{name: "gompi dvm " + verb, args: append([]string{s.Program("gompi", variant), "dvm", verb, "--name", variant}, args...)}
	}
	for _, variant := range s.variants() {
		s.mustRun(dvm(variant, "start"))
		defer s.mustRun(dvm(variant, "stop"))
	}
	for _, l := range layouts {
		s.compareRings("DVM job", l, rounds, func(variant string) command {
			return dvm(variant, "run", "-n", strconv.Itoa(l.ranks), "--ppn", strconv.Itoa(l.ranks/l.nodes), s.Program("ring", variant))
		})
	}
}
