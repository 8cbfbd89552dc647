package slurmkill

import (
	"fmt"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
)

func TestDelay(t *testing.T) {
	const config = "KillOnBadExit           = 0\nKillWait                = 120 sec\n"
	record := func(id, end string) string {
		return fmt.Sprintf("JobId=%s JobName=a\n   Priority=1\n   StartTime=5 EndTime=%s Deadline=N/A\n\n", id, end)
	}
	const killWait = 120 * time.Second
	for name, test := range map[string]struct {
		config, record string
		want           time.Duration
	}{
		"no answer":      {"", "", grace.DefaultKillWait},
		"no limit":       {config, record("7", "Unknown") + record("8", "10300"), killWait},
		"distant limit":  {config, record("7", "90000"), killWait},
		"near limit":     {config, record("71", "10001") + record("7", "10300"), 300*time.Second + grace.TimeLimitCheck + killWait},
		"past the limit": {config, record("7", "9000"), killWait},
	} {
		got := Job{ID: "7"}.delay(test.config, test.record, time.Unix(10000, 0))
		if want := test.want + grace.SignalSkew; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
