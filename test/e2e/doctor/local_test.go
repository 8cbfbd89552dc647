//go:build e2e

package doctor_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// documentedHealthCheck returns the manual's script, with the cluster's paths in it.
func documentedHealthCheck(t *testing.T, install testcluster.Install) string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/admin/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	script := regexp.MustCompile("(?s)#!/bin/sh\n[^`]*").Find(page)
	path := "PATH=" + install.Prefix + "/bin:" + testcluster.SlurmPrefix() + "/bin:"
	return strings.NewReplacer("PATH=", path, "/usr/lib64/slurm", install.PluginDir).Replace(string(script))
}

func TestTheDocumentedHealthCheckDrainsOnlyABrokenNode(t *testing.T) {
	t.Parallel()
	install, err := testcluster.Installed()
	if err != nil {
		t.Fatal(err)
	}
	c := testcluster.Start(t, testcluster.Config{
		Nodes: 2,
		Conf:  []string{"HealthCheckProgram=/etc/slurm/gompi-health", "HealthCheckInterval=300", "SlurmdDebug=debug2"},
		Files: map[string]string{"gompi-health": documentedHealthCheck(t, install)},
		Setup: func(c *testcluster.Cluster) error {
			_, err := c.Shell(testcluster.Head, "chmod 755 /etc/slurm/gompi-health")
			return err
		},
	})
	// slurmd runs the check as it starts.
	for _, node := range c.Nodes {
		if log := c.Log(t, node); !strings.Contains(log, "health_check success rc:0 output:\n") || strings.Contains(log, "health_check failed") {
			t.Fatalf("the check did not pass quietly on %s:\n%s", node, log)
		}
	}
	c.Root(t, "n2", `mount -t tmpfs tmpfs "$1"; slurmd -N n2`, install.PluginDir) // it ends the running slurmd
	var drained string
	testcluster.Eventually(t, "a node to be drained", func() bool {
		drained = c.Run(t, "sinfo", "--noheader", "--states=drain", "--format=%N %E").OK(t)
		return drained != ""
	})
	if !strings.HasPrefix(drained, "n2 gompi: n2: there is no mpi_gompi.so in ") {
		t.Errorf("got %q", drained)
	}

	c.Root(t, "n2", `umount "$1"`, install.PluginDir)
	expectLocal(t, c, "n2", 1, `^gompi: n2: slurmd has not loaded the plugin, .*; run scontrol reconfigure.*\n$`)
	if jobs := c.Run(t, "squeue", "--noheader", "--states=all").OK(t); jobs != "" {
		t.Errorf("the checks ran jobs:\n%s", jobs)
	}
}

// expectLocal runs the local check as a user, and matches all that it prints.
func expectLocal(t *testing.T, c *testcluster.Cluster, node string, code int, pattern string, args ...string) string {
	t.Helper()
	r := c.Do(t, testcluster.Cmd{Host: node, Args: append([]string{"gompi", "doctor", "--local"}, args...)})
	if r.Code != code || !regexp.MustCompile(pattern).MatchString(r.Stdout+r.Stderr) {
		t.Errorf("want code %d and %q, got %v", code, pattern, r)
	}
	return r.Stdout
}

func TestTheLocalCheckTellsByItsExitCode(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 1})
	configure := func(line string) { c.Root(t, "n1", `echo "$1" >/etc/gompi/gompi.conf`, line) }
	configure("from_a_later_release = on")
	expectLocal(t, c, "n1", 0, `^$`)
	var rep report
	err := json.Unmarshal([]byte(expectLocal(t, c, "n1", 0, `"nodes": \[\]`, "--json")), &rep)
	if err != nil || rep.Format != 1 || !rep.OK || len(rep.Host.Notes) == 0 || rep.Host.Notes[0].Check != "settings" {
		t.Errorf("%v: %+v", err, rep)
	}
	configure("interfaces = ib0")
	expectLocal(t, c, "n1", 1, `^gompi: n1: cannot listen: GOMPI_INTERFACES=ib0 selects none.*\n$`)
	configure("")
	expectLocal(t, c, "n1", 2, `--local runs no job`, "--nodes", "n1")

	// Without munge, no command can ask the controller anything.
	c.Root(t, "n1", "mv /run/munge /run/munge.away")
	expectLocal(t, c, "n1", 0, `^$`, "--plugin-dir", "/nowhere:"+c.PluginDir)
	expectLocal(t, c, "n1", 3, `^gompi: n1 was not checked: .*--plugin-dir.*\n$`)
}
