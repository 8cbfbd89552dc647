package suite

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/test/peermpi"
)

//go:embed melt.lammps
var melt []byte

var meltResult = regexp.MustCompile(`(?m)^result 4000 .*`)

// lammps measures whole runs of Debian's LAMMPS, which is built for Open MPI 4.
func (s *session) lammps() {
	const input = "melt.lammps" // in the working directory, which the nodes share
	peer := peermpi.OpenMPI4()
	table := report.Table{Caption: "A whole run of LAMMPS", Unit: report.Seconds, Columns: []string{Ours, peer.Name}, Rivals: []string{peer.Name}}
	for name, l := range orderedTransports {
		if !s.wants(s.Name+"/lammps/"+name) || !slices.Contains(s.Peers, peer.Name) {
			continue
		}
		program, err := exec.LookPath("lmp")
		if err != nil {
			s.fail("LAMMPS", errors.New("not measured, since lmp is not installed; install the package lammps"))
			return
		}
		if err := os.WriteFile(input, melt, 0o644); err != nil {
			s.fail("LAMMPS", err)
			return
		}
		row := s.timeMelt(l, peer, program, "-log", "none", "-in", input)
		table.Rows = append(table.Rows, row)
		s.check(fmt.Sprintf("LAMMPS, %v, against %s", l, peer.Name), report.Times, table.Ratio(row), 1)
	}
	if len(table.Rows) > 0 {
		s.Tables = append(s.Tables, table)
	}
}

// timeMelt runs the program on both libraries. Two ranks add up their parts in one order, so all runs must agree.
func (s *session) timeMelt(l layout, peer peermpi.Peer, program ...string) report.Row {
	const oneThread = "OMP_NUM_THREADS=1"
	theirs := s.peerStep(peer, l, peer.StockPMI, s.pinned(program...)...).with(oneThread)
	ours := s.srun(l, s.PMI, s.pinned(append([]string{"gompi", "exec"}, program...)...)...).as(Ours).with(oneThread)
	reference := "" // from the peer, which runs first
	samples := s.takeTurns("LAMMPS, "+l.String(), []command{theirs, ours}, s.rounds(7), func(_ command, output string, seconds float64) (float64, error) {
		result := meltResult.FindString(output)
		reference = cmp.Or(reference, result)
		if result == "" || result != reference {
			return 0, fmt.Errorf("wrong result: LAMMPS printed %q, not %q", result, cmp.Or(reference, "a line for 4000 atoms"))
		}
		return seconds, nil
	})
	return report.Row{Name: l.String(), Samples: samples}
}
