package core

import (
	"maps"
	"testing"
)

func TestPollsAreProfiled(t *testing.T) {
	job := NewInProcessJob([]int{0})
	job.settings.Profile.On = true
	runRanks(t, job, 1, func(c *Comm) {
		r := c.StartRecv("Irecv", bufferOf([]int{0}), 0, 0)
		for range 3 {
			r.Ready()
			c.TestInVain(0, 0, false)
			_, _, err := c.TryProbe(0, 1)
			check(t, err)
			_, _, err = c.TryClaim(0, 1)
			check(t, err)
		}
		r.Cancel()
		parts := c.NewPlan("Plan.Run").AddParts("Plan.RecvParts", *bufferOf([]int{0}), 1, 0, 0, false, nil)
		_, _ = parts.Arrived(0) // it is refused, since the plan has not started

		counts := map[string]int64{}
		for _, call := range c.profile.Snapshot().Calls {
			counts[call.Name] = call.Count
		}
		if want := map[string]int64{"Irecv": 1, "Ready": 6, "Iprobe": 3, "Iclaim": 3, "Parts.Arrived": 1}; !maps.Equal(counts, want) {
			t.Errorf("the profile has %v, want %v", counts, want)
		}
	})
}
