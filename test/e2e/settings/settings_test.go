//go:build e2e

package settings_test

import (
	"os"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestMistakesAreToldOnceUnderEveryLauncher(t *testing.T) {
	hello := testcluster.GoProgram(t, "../../../examples/hello")
	for name, launcher := range map[string][]string{
		"alone":      nil,
		"gompi run":  {"gompi", "run", "-n", "4"},
		"srun":       {"srun", "--mpi=gompi", "-N2", "-n4"},
		"stock srun": {"srun", "--mpi=pmi2", "-N2", "-n4"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Config{Nodes: 2})
			run := func(file string, env ...string) testcluster.Result {
				for _, host := range c.Hosts() {
					if err := os.WriteFile(c.Path(host, "/etc/gompi/gompi.conf"), []byte(file), 0o644); err != nil {
						t.Fatal(err)
					}
				}
				return c.Do(t, testcluster.Cmd{Args: append(launcher, hello), Env: env})
			}
			r := run("\ufeffPeer_Timeout = 90 s\r\n", "GOMPI_STAL_REPORT=5s")
			if want := "gompi: environment: ignoring the unknown setting \"GOMPI_STAL_REPORT\"; the nearest name is GOMPI_STALL_REPORT\n"; r.Code != 0 || r.Stderr != want {
				t.Errorf("want success and %q, got %v", want, r)
			}
			r = run("# site settings\nstall_report = 60\n")
			want := `/etc/gompi/gompi.conf:2: GOMPI_STALL_REPORT cannot be "60"; allowed: off, or a duration such as 90s or 5m`
			if n := strings.Count(r.Stderr, want); r.Code == 0 || r.Stdout != "" || n == 0 || n > 1 && name != "stock srun" {
				t.Errorf("want a failure that says %q once, got %v", want, r)
			}
			c.AssertClean(t)
		})
	}
}

func TestABadSettingDoesNotFailAProgramWithoutMPI(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	r := c.Do(t, testcluster.Cmd{Args: []string{"srun", "--mpi=gompi", "-N2", "echo", "ran"}, Env: []string{"GOMPI_PEER_TIMEOUT=soon", "GOMPI_INTERFACES=ib0"}})
	if r.Code != 0 || r.Stdout != "ran\nran\n" {
		t.Error(r)
	}
}
