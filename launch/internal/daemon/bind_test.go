package daemon

import (
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

func TestCPUShares(t *testing.T) {
	socket := hardware.CPUs{0, 1, 2, 3, 4, 5}
	for name, test := range map[string]struct {
		cpus []hardware.CPUs
		dvm  bool
		want []int
	}{
		"alone":            {cpus: []hardware.CPUs{nil}, want: []int{0}},
		"unbound":          {cpus: []hardware.CPUs{nil, nil, nil}, want: []int{4, 4, 4}},
		"more than CPUs":   {cpus: make([]hardware.CPUs, 13), want: slices.Repeat([]int{1}, 13)},
		"a slot of a DVM":  {cpus: []hardware.CPUs{nil}, dvm: true, want: []int{2}},
		"sharing a part":   {cpus: []hardware.CPUs{socket, {0}, {4, 5}}, want: []int{4, 1, 1}},
		"sharing a socket": {cpus: []hardware.CPUs{socket, {6, 7}, socket}, dvm: true, want: []int{3, 0, 3}},
	} {
		start := &wire.Start{Slots: 6, Submit: &wire.Submit{SharesHosts: test.dvm}}
		if got := cpuShares(start, test.cpus, 12); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestCPUSharesKeepWithinAQuota(t *testing.T) {
	socket := hardware.CPUs{0, 1, 2, 3, 4, 5, 6, 7}
	got := cpuShares(&wire.Start{}, []hardware.CPUs{socket, socket}, 4)
	if !slices.Equal(got, []int{2, 2}) {
		t.Errorf("got %v", got)
	}
}
