package launch

import (
	"fmt"
	"os"
	"slices"

	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A Policy says how a job's ranks are mapped, numbered and bound.
type Policy = place.Policy

// addPolicy reads the policy's rankfile, whose hosts are the job's unless it names others.
func addPolicy(submit *wire.Submit, policy Policy) error {
	if policy.Rankfile != "" {
		f, err := os.Open(policy.Rankfile)
		if err != nil {
			return fmt.Errorf("cannot read the rankfile: %w", err)
		}
		defer f.Close()
		policy.Pins, err = place.ReadRankfile(policy.Rankfile, f)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(submit.Programs, func(p *wire.Program) bool { return p.Hosts != nil }) {
			submit.Programs[0].Hosts = wire.Hosts(place.PinnedHosts(policy.Pins))
		}
	}
	submit.SetPolicy(policy)
	return nil
}
