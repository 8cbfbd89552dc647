//go:build e2e

package testcluster

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestJobsRunAsUserOnSeparateHosts(t *testing.T) {
	t.Parallel()
	c := Borrow(t)
	out := c.Run(t, "srun", "-N4", "sh", "-c", "echo $(hostname) $(id -un) $(ls /sys/class/net)").OK(t)
	got := slices.Sorted(strings.Lines(out))
	if want := []string{"n1 user eth0 lo\n", "n2 user eth0 lo\n", "n3 user eth0 lo\n", "n4 user eth0 lo\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLeftoversAreSeen(t *testing.T) {
	t.Parallel()
	c := Start(t, Config{Nodes: 1})
	c.Root(t, "n1", "touch /dev/shm/segment /tmp/session")
	c.Start(t, Cmd{Args: []string{"srun", "sh", "-c", "echo up; exec sleep 100"}}).WaitOutput(t, "up", 1)
	found := strings.Join(c.Leftovers(), "\n")
	for _, want := range []string{"n1: file /dev/shm/segment", "n1: file /tmp/session", "slurmstepd", "head: process", "n1 is mixed"} {
		if !strings.Contains(found, want) {
			t.Errorf("leftovers lack %q:\n%s", want, found)
		}
	}
}

func TestVanishesWhenItsOwnerIsKilled(t *testing.T) {
	if os.Getenv("TESTCLUSTER_OWNER") != "" {
		c := Start(t, Config{Nodes: 1})
		fmt.Println(c.dir, c.Path(Head, "/proc/1"), c.Path("n1", "/proc/1"))
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	t.Parallel()
	must(t, Available())
	owner := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), "TESTCLUSTER_OWNER=1")
	_, err := owner.StdinPipe()
	must(t, err)
	stdout, err := owner.StdoutPipe()
	must(t, err)
	must(t, owner.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	for _, path := range strings.Fields(line) {
		_, err := os.Stat(path)
		must(t, err)
	}
	must(t, owner.Process.Kill())
	_ = owner.Wait()
	for _, path := range strings.Fields(line) {
		Eventually(t, path+" to go", func() bool { _, err := os.Stat(path); return err != nil })
	}
}
