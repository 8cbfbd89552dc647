package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/launch"
)

func parseJob(line string) (launch.Job, error) {
	var flags jobFlags
	cmd := &cobra.Command{}
	flags.declare(cmd)
	return flags.parse(cmd.Flags(), strings.Fields(line))
}

func TestMpiexecSpellings(t *testing.T) {
	t.Setenv("PASSED", "on")
	want := launch.Job{
		Env: []string{"A=b=c", "PASSED=on"}, Placement: launch.Policy{PerNode: 2, BindTo: "core"}, TagOutput: true, Timeout: 90 * time.Second,
		Programs: []launch.Program{
			{Argv: []string{"a", "-n", "9"}, Count: 4, Dir: "/w", Hosts: launch.Hosts{List: "x,y,", File: "f"}},
			{Argv: []string{"b"}, Count: 1, Env: []string{"E=1"}},
		},
	}
	for _, line := range []string{
		"--np=4 --host x,y --hostfile f --ppn 2 --bind-to core --export A=b=c -x PASSED --wdir /w --tag-output --timeout 1m30s a -n 9 : -n 1 --env E=1 b",
		"-np 4 -H x -H y -machinefile f -npernode 2 -bind-to core -x A=b=c -x PASSED -wd /w -tag-output -timeout 90 a -n 9 : -c 1 -env E=1 b",
		"-n 4 -hosts x,y -f f -ppn 2 -bind-to core -genv A b=c -x PASSED -wdir /w -l -timeout 90.0 a -n 9 : -n 1 -env E 1 b",
		"-n4 -host x,y -hostfile=f --map-by ppr:2:node --bind-to=core -x A=b=c -x PASSED -wdir /w -prepend-rank a -n 9 : --timeout 90 -n1 -env E=1 -- b",
	} {
		got, err := parseJob(line)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", line, err, diff)
		}
	}
	if job, err := parseJob("-- cut -d : -f 1"); err != nil || len(job.Programs) != 1 || len(job.Programs[0].Argv) != 5 {
		t.Errorf("after --: %v, %v", job, err)
	}
}

func TestCommandLineMistakesExit2(t *testing.T) {
	for _, line := range []string{"runn", "dvm foo", "dvm stop now", "dvm status --jsn", "dvm run", "submit --cancel 1 app"} {
		if exit, ok := errors.AsType[*exitError](execute(strings.Fields(line))); !ok || exit.code != exitUsage {
			t.Errorf("%s: %v", line, exit)
		}
	}
}

func TestMpiexecMistakes(t *testing.T) {
	for line, want := range map[string]string{
		"":                 "no program to run",
		"a :":              "no program to run",
		"-n 2 : b":         "no program to run",
		"-n":               "-n needs a value",
		"-n 0 a":           `-n "0": want a whole number of at least 1`,
		"-np a":            `-np "a": want a whole number`,
		"--timeout soon a": "want seconds",
		"-x =1 a":          "want NAME or NAME=VALUE",
		"--host= a":        "the list is empty",
		"--tag-outpt a":    "unknown option --tag-outpt (did you mean --tag-output?)",
		"-z a":             "unknown option -z",
		"- a":              "unknown option -",
	} {
		if _, err := parseJob(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}
