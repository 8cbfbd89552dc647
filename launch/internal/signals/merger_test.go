package signals

import (
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestCopiesOfASignalCountOnce(t *testing.T) {
	type arrival struct {
		ms    int
		route Route
	}
	const usr1, term = syscall.SIGUSR1, syscall.SIGTERM
	for name, test := range map[string]struct {
		sig      syscall.Signal
		hold     bool
		arrivals []arrival
		wantMS   []time.Duration
	}{
		"outside Slurm, at once":    {usr1, false, []arrival{{0, Console}, {1, Console}}, []time.Duration{0, 1}},
		"every gompi by name":       {usr1, false, []arrival{{0, Host}, {1, Host}, {2, Console}}, []time.Duration{0}},
		"only the task":             {usr1, true, []arrival{{0, Host}}, []time.Duration{500}},
		"the whole step":            {usr1, true, []arrival{{0, Host}, {1, Host}, {9, Sentinel}}, nil},
		"the console, then a step":  {term, true, []arrival{{0, Console}, {400, Sentinel}, {401, Host}}, nil},
		"a task, then the console":  {usr1, true, []arrival{{0, Host}, {2000, Console}}, []time.Duration{500}},
		"the time limit":            {term, true, []arrival{{0, Host}, {900, Host}, {901, Console}}, []time.Duration{500}},
		"a warning, then the limit": {term, true, []arrival{{0, Host}, {60000, Host}}, []time.Duration{500, 60500}},
		"two requests":              {usr1, true, []arrival{{0, Host}, {1000, Host}}, []time.Duration{500, 1500}},
		"a step, later the console": {usr1, true, []arrival{{0, Sentinel}, {5000, Console}}, []time.Duration{5500}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				var got []time.Duration
				m := &Merger{Hold: test.hold, Deliver: func(syscall.Signal) { got = append(got, time.Since(start)/time.Millisecond) }}
				for _, a := range test.arrivals {
					time.Sleep(time.Until(start.Add(time.Duration(a.ms) * time.Millisecond)))
					m.Add(test.sig, a.route)
				}
				time.Sleep(time.Minute)
				m.mu.Lock()
				defer m.mu.Unlock()
				if !slices.Equal(got, test.wantMS) {
					t.Errorf("delivered after %d ms, want %d", got, test.wantMS)
				}
			})
		})
	}
}
