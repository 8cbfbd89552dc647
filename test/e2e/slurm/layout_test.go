//go:build e2e

// Package slurm tests mpi_gompi.so and spank_gompi.so inside real Slurm daemons.
package slurm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

const worldSize = 64

// A layout is a shell command that runs $P on 64 ranks, and the node that each rank must be on.
type layout struct {
	name, command string
	node          func(rank int) int
}

func scattered(rank int) int { return []int{3, 1, 4, 1, 2, 3, 3}[rank%7] }

var layouts = []layout{
	{"block", `srun -N4 -n64 --ntasks-per-node=16 -m block $P`, func(r int) int { return r/16 + 1 }},
	{"cyclic", `srun -N4 -n64 --ntasks-per-node=16 -m cyclic $P`, func(r int) int { return r%4 + 1 }},
	{"plane", `srun -N4 -n64 --exclusive -m plane=4 $P`, func(r int) int { return r/4%4 + 1 }},
	{"arbitrary", `SLURM_HOSTFILE=hosts srun -n64 -m arbitrary $P`, scattered},
	{"uneven", `srun -N4 -n64 -m block $P`, func(r int) int { return max(1, r-59) }},
	{"multi-prog", `printf '0-9 %s\n* %s\n' "$P" "$P" >programs; srun -N4 -n64 --ntasks-per-node=16 --multi-prog programs`, func(r int) int { return r/16 + 1 }},
	// The second component has the first nodes, so Slurm's two orders of the nodes differ.
	{"heterogeneous job", `srun -w n3,n4 -n40 --ntasks-per-node=20 $P : -w n1,n2 -n24 --ntasks-per-node=12 -m cyclic $P`, func(r int) int {
		if r < 40 {
			return r/20 + 3
		}
		return r%2 + 1
	}},
	{"heterogeneous step", `salloc -Q -N4 --exclusive srun -w n4 -N1 -n16 $P : -w n1,n2,n3 -N3 -n48 --ntasks-per-node=16 $P`, func(r int) int { return (r/16+3)%4 + 1 }},
}

func TestEveryLayout(t *testing.T) {
	t.Parallel()
	for _, m := range []struct {
		subject.MPI
		program     string
		verbose     string
		route       *regexp.Regexp
		local, wire string
	}{
		{subject.Go, buildOutside(t), "GOMPI_DEBUG=debug",
			regexp.MustCompile(`(?m)^ *(?P<from>\d+): gompi: rank \d+ on \w+: reaches rank (?P<to>\d+) over (?P<by>\w+)`), "shm", "tcp"},
		{subject.OpenMPI, subject.OpenMPI.Program(t), "OMPI_MCA_btl_base_verbose=1",
			regexp.MustCompile(`(?m)^ *(?P<from>\d+): .* Using (?P<by>\w+) btl for send to \[\[\d+,\d+\],(?P<to>\d+)\]`), "vader", "tcp"},
	} {
		for _, l := range layouts {
			t.Run(m.Name+"/"+l.name, func(t *testing.T) {
				t.Parallel()
				c := testcluster.Borrow(t)
				var hosts string
				for rank := range worldSize {
					hosts += fmt.Sprintf("n%d\n", scattered(rank))
				}
				writeFile(t, filepath.Join(c.Home, "hosts"), hosts)
				r := c.Do(t, testcluster.Cmd{
					Args: []string{"sh", "-c", l.command},
					Env:  append([]string{"P=" + m.program + " report", "SLURM_MPI_TYPE=gompi", "SLURM_LABELIO=1", m.verbose}, m.Env...),
				})
				l.checkReports(t, r.OK(t))
				l.checkRoutes(t, r.Stderr, m.route, m.local, m.wire)
			})
		}
	}
}

func (l layout) checkReports(t *testing.T, out string) {
	t.Helper()
	for rank := range worldSize {
		var neighbours []int
		for other := range worldSize {
			if l.node(other) == l.node(rank) {
				neighbours = append(neighbours, other)
			}
		}
		want := fmt.Sprintf("rank %d of %d is task %[1]d on n%[3]d after %d with %v\n", rank, worldSize, l.node(rank), (rank+worldSize-1)%worldSize, neighbours)
		if strings.Count(out, want) != 1 {
			t.Fatalf("want the line %q in:\n%.1000s", want, out)
		}
	}
}

// checkRoutes checks every route that a rank reports, and that each rank reports the one to its successor.
func (l layout) checkRoutes(t *testing.T, log string, route *regexp.Regexp, local, wire string) {
	t.Helper()
	unreported := make([]bool, worldSize)
	for rank := range unreported {
		unreported[rank] = true
	}
	for _, match := range route.FindAllStringSubmatch(log, -1) {
		from, _ := strconv.Atoi(match[route.SubexpIndex("from")])
		to, _ := strconv.Atoi(match[route.SubexpIndex("to")])
		want := wire
		if l.node(from) == l.node(to) {
			want = local
		}
		if got := match[route.SubexpIndex("by")]; got != want && from != to {
			t.Fatalf("rank %d reaches rank %d over %s, want %s", from, to, got, want)
		}
		if to == (from+1)%worldSize {
			unreported[from] = false
		}
	}
	if rank := slices.Index(unreported, true); rank >= 0 {
		t.Fatalf("rank %d does not say how it reaches the next:\n%.4000s", rank, log)
	}
}

// buildOutside builds the Go program as a user would: in a module of its own, without cgo.
func buildOutside(t *testing.T) string {
	t.Helper()
	checkout, err := testcluster.Checkout()
	if err != nil {
		t.Fatal(err)
	}
	dir, err := testcluster.MkdirTemp("module")
	if err != nil {
		t.Fatal(err)
	}
	build := exec.Command("sh", "-ec", `
		cp "$1/test/e2e/internal/subject/testdata/gorank/main.go" "$1/go.sum" .
		go mod init example.com/app
		go mod edit -require "$2@v0.0.0" -replace "$2=$1"
		CGO_ENABLED=0 go build -mod=mod -trimpath -buildvcs=false`, "sh", checkout, "github.com/gompi-hpc/gompi")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "app")
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
