package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPlacementSpellings(t *testing.T) {
	for short, long := range map[string]string{
		"-npersocket 2 -cpus-per-proc 3 --map-by slot": "--map-by ppr:2:package:PE=3",
		"-ppr 1:numa -cpus-per-rank 2":                 "--map-by PPR:1:NUMA:pe=2",
		"-bycore -bind-to-socket":                      "--map-by core --bind-to package",
		"-bysocket -bind-to-core":                      "--map-by socket --bind-to core",
		"-bynode -bind-to-none":                        "--map-by node --bind-to none",
		"-pernode -byslot -nooversubscribe":            "--ppn 1 --map-by slot:NOOVERSUBSCRIBE",
		"-oversubscribe -use-hwthread-cpus":            "--map-by :OVERSUBSCRIBE:HWTCPUS",
		"-cpu-list 0,2 -bind-to cpu-list:ordered":      "--map-by pe-list=0,2:ordered",
		"-rf Ranks":              "--map-by rankfile:file=Ranks",
		"--display map,bindings": "--display-map --report-bindings",
	} {
		got, err := parseJob(short + " a")
		want, longErr := parseJob(long + " a")
		if diff := cmp.Diff(want, got); err != nil || longErr != nil || diff != "" {
			t.Errorf("%s: %v, %v\n%s", short, err, longErr, diff)
		}
	}
}

func TestPlacementMistakes(t *testing.T) {
	for line, want := range map[string]string{
		"--map-by dist:span":                `gompi cannot map by "dist"; want slot, node, hwthread`,
		"--map-by=":                         `gompi cannot map by ""`,
		"--map-by ppr:2":                    "want ppr:N:OBJECT",
		"--map-by ppr:0:socket":             `"0" is not a number from 1`,
		"--map-by ppr:2:gpu":                `gompi cannot count ranks for each "gpu"`,
		"--map-by socket:NOLOCAL":           `gompi has no modifier "NOLOCAL"`,
		"--map-by socket:PE=many":           `"many" is not a number from 1`,
		"--map-by rankfile":                 "want rankfile:file=PATH",
		"--rank-by socket:round":            "want slot, node, fill, span",
		"--bind-to user:0,1":                `gompi cannot bind to "user"; want one of none, hwthread`,
		"--bind-to core:limit=2":            `gompi has no modifier "limit=2"`,
		"--bind-to none:2":                  "a count in --bind-to needs an object",
		"--cpu-set 3-1":                     `"3-1" is not a list such as 0-3,8`,
		"--display topo":                    `gompi cannot display "topo"`,
		"-npersocket 2 --map-by core":       "already mapped by ppr:2:socket",
		"-npersocket 2 -N 4":                "--ppn and ppr:2:socket both give",
		"--bind-to socket -cpus-per-proc 2": "PE=2 cannot go with --bind-to socket",
		"--bind-to core:3 -cpus-per-proc 2": "PE=2 contradicts --bind-to core:3",
		"--map-by core b : --map-by socket": `an earlier program has "core"`,
	} {
		if _, err := parseJob(line + " a"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}
