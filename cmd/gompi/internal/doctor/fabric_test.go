package doctor

import (
	"testing"

	"github.com/gompi-hpc/gompi/cmd/internal/fabric"
)

func TestLockedMemoryMattersOnlyToADevice(t *testing.T) {
	for _, c := range []struct {
		provider string
		limit    int64
		problems int
	}{
		{"verbs;ofi_rxm", 8 << 20, 1},
		{"cxi", 0, 1},
		{"efa", unlimited, 0},
		{"efa", minLockedMemory, 0},
		{"tcp;ofi_rxm", 64 << 10, 0},
		{"", 64 << 10, 0},
	} {
		var h Host
		h.judgeLockedMemory(&fabricFacts{LockedMemory: c.limit, Survey: &fabric.Survey{Chosen: fabric.Provider{Name: c.provider}}})
		if len(h.Problems) != c.problems || *h.LockedMemory != c.limit {
			t.Errorf("%+v: got %+v", c, h.Problems)
		}
	}
}

func TestNodesMayDifferUnlessTheyAskForOFI(t *testing.T) {
	for _, asked := range []bool{false, true} {
		var nodes []*Host
		for _, provider := range []string{"tcp", "cxi", "cxi"} {
			h := &Host{Name: "n1"}
			h.judgeProviders(&fabricFacts{Asked: asked, Survey: &fabric.Survey{Chosen: fabric.Provider{Name: provider}}}, false)
			nodes = append(nodes, h)
		}
		compareProviders(nodes)
		for i, h := range nodes {
			if h.hasProblem(checkFabric) != (asked && i == 0) {
				t.Errorf("asked %t, node %d: got %+v", asked, i, h.Problems)
			}
		}
	}
}

func TestANodeThatWasNotTimedDoesNotPass(t *testing.T) {
	alone, timed := &Host{Tested: true}, &Host{Tested: true, Links: &Links{}}
	requireLinks([]*Host{alone, timed})
	if !alone.hasProblem(checkFabric) || timed.Problems != nil {
		t.Errorf("got %+v and %+v", alone, timed)
	}
}
