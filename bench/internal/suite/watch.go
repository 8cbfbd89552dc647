package suite

import (
	"errors"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/internal/settings"
)

const watchedRanks = 64

// watch measures what it costs to look for stalls in the ranks of the first peer.
func (s *session) watch() {
	if len(s.peers) == 0 {
		return
	}
	period := settings.Defaults().StallReport
	s.withWatchedJob("communicate", nil, func(*job) error {
		err := s.watchShare("CPU of `gompid` before the first period ends", period-5*time.Second, 0.0001)
		return errors.Join(err, s.watchShare("CPU of `gompid` and its sampler, while the ranks communicate", 2*period, 0.001))
	})
	s.withWatchedJob("compute", nil, func(*job) error {
		time.Sleep(period - 5*time.Second)
		return s.watchShare("The same, while the ranks compute and never call MPI", 2*period, 0.001*watchedRanks)
	})
	s.withWatchedJob("hang", []string{"GOMPI_STALL_REPORT=15s"}, func(j *job) error {
		startPeak, err := s.peakMemory()
		if err != nil {
			return err
		}
		s.check("Peak resident memory of `gompid` as the ranks start", report.Bytes, report.Exactly(startPeak), 40e6)
		const resetPeak = `until pgrep -x gompi-sampler >/dev/null; do sleep 0.1; done; echo 5 >"/proc/$(pgrep -x gompid)/clear_refs"; echo 0`
		if _, err := s.onNode(0, resetPeak, nil); err != nil {
			return err
		}
		err = j.readLines(1, hangLimit, func(line string) error {
			if !strings.Contains(line, "odd one out: rank 0 ") {
				return errOtherLine
			}
			return nil
		})
		if err != nil {
			return err
		}
		peak, err := s.peakMemory()
		s.check("Peak resident memory of `gompid` and its sampler, while they report a stall", report.Bytes, report.Exactly(peak), 40e6)
		return err
	})
}

func (s *session) withWatchedJob(mode string, env []string, measure func(*job) error) {
	if !s.wants("watch/" + mode) {
		return
	}
	l, peer := layout{watchedRanks, 1}, s.peers[0]
	c := s.peerStep(peer, l, Ours, s.Program("watched", peer.Name), mode).with(env...)
	c.args = append([]string{"sh", "-c", `exec "$@" 2>&1`, "sh"}, c.args...) // the report is among the lines
	j, err := spawn(c)
	if err != nil {
		s.fail(mode, err)
		return
	}
	err = j.readLines(l.ranks, hangLimit, func(string) error { return nil })
	if err == nil {
		err = measure(j)
	}
	ended := j.end(0, err) // it is killed, which is no failure
	if err != nil {
		s.fail(mode, ended)
	}
}

// watchShare records the share of one CPU that the node's server and samplers use over a span.
func (s *session) watchShare(name string, span time.Duration, limit float64) error {
	// The scheduler counts the living in nanoseconds, and a parent its dead children in hundredths of a second.
	const script = `for p in $(grep -lE '^Name:.gompi(d|-sampler)$' /proc/[0-9]*/status 2>/dev/null | cut -d/ -f3); do
		cut -d' ' -f1 /proc/"$p"/task/*/schedstat; awk '{ printf "%.0f\n", ($16 + $17) * 1e7 }' /proc/"$p"/stat; done`
	before, err := s.onNode(0, script, nil)
	if err != nil {
		return err
	}
	time.Sleep(span)
	after, err := s.onNode(0, script, nil)
	if err == nil {
		s.check(name, report.Share, report.Exactly((after-before)/float64(span)), limit)
	}
	return err
}
