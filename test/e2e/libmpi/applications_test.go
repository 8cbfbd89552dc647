//go:build e2e

package libmpi_test

import (
	"flag"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

var allApplications = flag.Bool("applications", false, "also run the applications that only make applications installs")

// An application is a program of Debian's, built for Open MPI.
type application struct {
	name      string
	large     bool     // too large to install in CI
	installed string   // a pattern for a file of its package
	inputs    []string // in testdata/applications
	prepare   string   // a shell command that makes further input
	command   string
	env       []string
	results   string  // a pattern for the lines whose numbers are compared
	count     int     // how many numbers those have
	margin    float64 // the rounding of what it prints
}

var applications = []application{
	{
		name: "LAMMPS", installed: "/usr/bin/lmp", inputs: []string{"salt.lammps"},
		command: "lmp -log none -in salt.lammps", results: `^(-?\d+(\.\d+)? +){5}`, count: 25,
	},
	{
		name: "HDF5", installed: "/usr/lib/python3/dist-packages/h5py/_debian_h5py_mpi", inputs: []string{"hdf5.py"},
		command: "/usr/bin/python3 hdf5.py", env: []string{"H5PY_ALWAYS_USE_MPI=1"}, results: `^result`, count: 28,
	},
	{
		name: "PETSc", large: true, installed: petsc4py, inputs: []string{"poisson.py"},
		command: "/usr/bin/python3 poisson.py", results: `^result`, count: 9,
	},
	{
		name: "Quantum ESPRESSO", large: true, installed: "/usr/bin/pw.x", inputs: []string{"silicon.ld1", "silicon.pw"},
		prepare: "ld1.x <silicon.ld1", command: "pw.x -npool 2 -input silicon.pw",
		results: `^!|force =  `, count: 13, margin: 1e-6,
	},
}

// petsc4py is outside Python's path, since Debian has several builds of it.
const petsc4py = "/usr/lib/petscdir/*/*-real/lib/python3/dist-packages"

func TestApplicationsGiveOpenMPIsResults(t *testing.T) {
	t.Parallel()
	for _, app := range applications {
		t.Run(app.name, func(t *testing.T) {
			t.Parallel()
			if app.large && !*allApplications {
				t.Skip("make applications installs and runs it")
			}
			found, _ := filepath.Glob(app.installed) // the patterns are well formed
			if found == nil {
				testcluster.Missing(t, app.name+" is not installed")
			}
			if app.installed == petsc4py {
				app.env = []string{"PYTHONPATH=" + found[0]}
			}
			c := testcluster.Borrow(t)
			for _, name := range app.inputs {
				writeFile(t, filepath.Join(c.Home, name), readFile(t, "testdata/applications/"+name))
			}
			if app.prepare != "" {
				c.Srun(t, "-n1", "sh", "-c", app.prepare).OK(t)
			}

			want, _ := app.run(t, c, "", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp", "OMPI_MCA_mpi_yield_when_idle=1")
			got, r := app.run(t, c, "gompi exec", "GOMPI_PROFILE=on")
			if !strings.Contains(r.Stderr, "gompi: profile of 4 ranks") {
				t.Errorf("gompi's library printed no profile: %v", r)
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-9, app.margin)); diff != "" {
				t.Errorf("Open MPI's results (-) and ours (+) differ:\n%s", diff)
			}
		})
	}
}

// run starts four ranks on two nodes, and returns the numbers in their results.
func (app application) run(t *testing.T, c *testcluster.Cluster, starter string, env ...string) ([]float64, testcluster.Result) {
	t.Helper()
	r := c.Do(t, testcluster.Cmd{
		Args: strings.Fields("srun --mpi=gompi -N2 -n4 " + starter + " " + app.command),
		Env:  append(append(env, "OMP_NUM_THREADS=1"), app.env...),
	})
	var numbers []float64
	isResult := regexp.MustCompile(app.results).MatchString
	for line := range strings.Lines(r.OK(t)) {
		for word := range strings.FieldsSeq(line) {
			number, err := strconv.ParseFloat(word, 64)
			if err == nil && isResult(line) {
				numbers = append(numbers, number)
			}
		}
	}
	if len(numbers) != app.count {
		t.Fatalf("%d numbers, want %d: %v", len(numbers), app.count, r)
	}
	return numbers, r
}
