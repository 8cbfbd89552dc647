package suite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
)

// libmpi measures gompi's library for C, on the very binaries that the first peer runs.
func (s *session) libmpi() {
	if len(s.peers) == 0 || s.Baseline != "" {
		return
	}
	s.messagesFromC("shm", sharedMemory, 0.75)
	s.messagesFromC("tcp", network, 0.65)
	s.stepFromC()
	s.lammps()
	s.threadShare()
}

// substituted returns the words that run the first peer's build of a program on gompi's library.
func (s *session) substituted(program string, args ...string) []string {
	return append([]string{"gompi", "exec", s.Program(program, s.peers[0].Name)}, args...)
}

func (s *session) messagesFromC(transport string, l layout, meanLimit float64) {
	list := s.wanted(s.Name+"/"+transport, mainTrials())
	if len(list) == 0 {
		return
	}
	ours := s.srun(l, s.PMI, s.pinned(s.substituted("traffic")...)...).as(Ours)
	var table report.Table
	s.withJobs(l, append([]command{ours}, s.pinnedPeerSteps(l, "traffic")...), func(jobs []*job) {
		table = s.comparison("Time per message, "+l.transport(), s.interleave(l.transport(), jobs, list, s.mainPace()))
	})
	s.Tables = append(s.Tables, table)

	prefix := "C, " + l.transport()
	mean, worst := report.Overall(table)
	s.check(fmt.Sprintf("%s: geometric mean of %d rows", prefix, len(list)), report.Times, mean, meanLimit)
	s.check(prefix+": worst row", report.Times, worst, 1.5)
	table.Rows = slices.DeleteFunc(slices.Clone(table.Rows), func(r report.Row) bool { return r.Bytes < 4*kib })
	if len(table.Rows) > 0 {
		_, worst = report.Overall(table)
		s.check(prefix+": worst row from 4 KiB up", report.Times, worst, 1.05)
	}
}

func (s *session) stepFromC() {
	if !s.wants(s.Name + "/step") {
		return
	}
	l, peer := layout{64, 4}, s.peers[0]
	theirs := s.peerRing(peer, l, peer.StockPMI)
	ours := s.srun(l, s.PMI, s.substituted("ring")...).as("`gompi exec`, `--mpi=" + s.PMI + "`")
	t := s.timeRings(l, []command{ours, theirs}, s.rounds(11))
	s.check("Step of 64 C ranks against "+theirs.name, report.Times, report.Ratio(t[ours.name], t[theirs.name]), 0.3)
}

// threadShare measures what the library's threads take from a rank that computes between its calls.
func (s *session) threadShare() {
	if !s.wants(s.Name + "/threads") {
		return
	}
	var commands []command
	for _, span := range []time.Duration{10 * time.Microsecond, time.Millisecond, 100 * time.Millisecond} {
		program := s.substituted("computing", fmt.Sprint(span.Microseconds()))
		commands = append(commands, s.srun(sharedMemory, s.PMI, s.pinned(program...)...).as(span.String()))
	}
	shares := s.takeTurns("threads", commands, s.rounds(5), func(_ command, output string, _ float64) (float64, error) {
		return strconv.ParseFloat(strings.TrimSpace(output), 64)
	})
	for _, c := range commands {
		s.check("CPU of the library's threads in a C rank that calls it every "+c.name, report.Share, report.Summarize(shares[c.name]), 0.01)
	}
}
