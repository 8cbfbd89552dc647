//go:build e2e

// Package submit tests "gompi submit" against the real slurmrestd.
package submit

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

const restAddress = "10.77.0.254:6820"

// A site is a cluster with slurmrestd, seen from a machine that has only its address and a token.
type site struct {
	*tc.Cluster
	token string
}

func startSite(t *testing.T) site {
	slurmrestd := filepath.Join(tc.SlurmPrefix(), "sbin/slurmrestd")
	tc.Need(t, slurmrestd)
	c := tc.Start(t, tc.Config{
		Nodes: 2,
		Conf:  []string{"AuthAltTypes=auth/jwt", "AuthAltParameters=jwt_key=/run/jwt.key"},
		Setup: func(c *tc.Cluster) error {
			for _, host := range c.Hosts() {
				profile := "PATH=" + tc.SlurmPrefix() + "/bin:$PATH\n"
				if err := os.WriteFile(c.Path(host, "/etc/profile"), []byte(profile), 0o644); err != nil {
					return err
				}
			}
			return os.WriteFile(c.Path(tc.Head, "/run/jwt.key"), []byte(rand.Text()+rand.Text()), 0o600)
		},
	})
	plugins := "slurmctld" // the others need an accounting database
	if tc.SlurmRelease() < 2311 {
		plugins = "v0.0.37,v0.0.38"
	}
	server := c.Start(t, tc.Cmd{
		Args: []string{slurmrestd, "-a", "rest_auth/jwt", "-s", plugins, restAddress, "unix:/tmp/rest.sock"}, User: tc.Stranger,
		Env: []string{"SLURM_JWT=daemon", "SLURMRESTD_SECURITY=disable_unshare_sysv,disable_unshare_files"}, Timeout: 10 * time.Minute,
	})
	tc.Eventually(t, "slurmrestd listens", func() bool {
		if strings.Contains(server.Stderr(), "fatal") {
			t.Fatal(server.Stderr())
		}
		if _, err := os.Stat(c.Path(tc.Head, "/tmp/rest.sock")); err != nil {
			return false
		}
		return c.Enter(tc.Head, func() error {
			conn, err := net.Dial("tcp", restAddress)
			if err == nil {
				conn.Close()
			}
			return err
		}) == nil
	})
	s := site{Cluster: c}
	s.token = s.newToken(t, "1800")
	return s
}

func (s site) newToken(t *testing.T, seconds string) string {
	return strings.TrimSpace(s.Run(t, "scontrol", "token", "lifespan="+seconds).OK(t))
}

func (s site) command(args ...string) tc.Cmd {
	return tc.Cmd{Args: append([]string{"gompi", "submit"}, args...), Env: []string{s.token, "SLURMRESTD_URL=http://" + restAddress}}
}

func (s site) submit(t *testing.T, args ...string) tc.Result {
	return s.Do(t, s.command(append([]string{"--wdir", s.Home}, args...)...))
}

func (s site) output(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(s.Home, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func wantFailure(t *testing.T, r tc.Result, code int, text string) {
	t.Helper()
	if r.Code != code || !strings.Contains(r.Stderr, text) {
		t.Errorf("want exit code %d and %q, got %v", code, text, r)
	}
}

func TestSubmit(t *testing.T) {
	s := startSite(t)
	parallel := func(name string, f func(t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f(t)
		})
	}

	parallel("an MPI job across nodes", func(t *testing.T) {
		app := tc.GoProgram(t, "../testdata/world")
		id := strings.TrimSpace(s.submit(t, "-n", "4", "--nodes", "2", "--ppn", "2", "--time", "90s", "-J", "my job", "--wait", app).OK(t))
		got := slices.Sorted(strings.Lines(s.output(t, "slurm-"+id+".out")))
		want := []string{"rank 0 of 4 on n1 sum 6\n", "rank 1 of 4 on n1 sum 6\n", "rank 2 of 4 on n2 sum 6\n", "rank 3 of 4 on n2 sum 6\n"}
		if !slices.Equal(got, want) {
			t.Errorf("output %q, want %q", got, want)
		}
		if got := s.Run(t, "squeue", "-h", "-t", "all", "-j", id, "-o", "%j %l %u").OK(t); got != "my job 2:00 user\n" {
			t.Errorf("name, time limit and user are %q", got)
		}
	})

	parallel("text arrives intact", func(t *testing.T) {
		words := []string{"a b", "it's", `"q"`, "$HOME", "`id`", "; exit 9", "", "two\nlines", "\n#SBATCH -N99", `back\slash`, "%j", "é", "*", "42", "null"}
		value := "x'; exit 9; '$(id)"
		args := []string{"--wait", "-o", "text.out", "-x", "V=" + value, "sh", "-c", `printf '<%s>' "$V" "$HOME" "$@"`, "sh"}
		s.submit(t, append(args, words...)...).OK(t)
		if got, want := s.output(t, "text.out"), "<"+value+"><"+s.Home+"><"+strings.Join(words, "><")+">"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})

	parallel("the job's exit code", func(t *testing.T) {
		wantFailure(t, s.submit(t, "--wait", "sh", "-c", "exit 42"), 42, "ended as FAILED with exit code 42")
	})

	parallel("attach and cancel", func(t *testing.T) {
		id := strings.TrimSpace(s.submit(t, "sleep", "600").OK(t))
		waiter := s.Start(t, s.command("--attach", id))
		waiter.WaitOutput(t, "job "+id+" is running", 1)
		s.Do(t, s.command("--cancel", id)).OK(t)
		if r := waiter.Wait(t); r.Code == 0 || !strings.Contains(r.Stderr, "ended as CANCELLED") {
			t.Errorf("the waiter ended with %v", r)
		}
	})

	parallel("refusals", func(t *testing.T) {
		wantFailure(t, s.submit(t, "-p", "nowhere", "true"), 1, "nvalid partition")
		wantFailure(t, s.Do(t, s.command("--cancel", "99999")), 1, "cannot cancel job 99999: the cluster does not know it")
		wantFailure(t, s.Do(t, s.command("--attach", "99999")), 1, "cannot follow job 99999: the cluster does not know it")
		wantFailure(t, s.submit(t, "--url", "http://10.77.0.254:6821", "true"), 1, "cannot reach slurmrestd at http://10.77.0.254:6821")
		wantFailure(t, s.Do(t, s.command("true")), 2, "--wdir must give")
	})

	parallel("a Unix socket", func(t *testing.T) {
		s.Root(t, tc.Head, "chmod 666 /tmp/rest.sock")
		s.submit(t, "--url", "unix:/tmp/rest.sock", "--wait", "true").OK(t)
	})

	parallel("bad tokens", func(t *testing.T) {
		wantFailure(t, site{s.Cluster, "SLURM_JWT="}.submit(t, "true"), 1, "SLURM_JWT holds no token")
		wantFailure(t, site{s.Cluster, "SLURM_JWT=abc"}.submit(t, "true"), 1, "not a JSON web token")
		wantFailure(t, site{s.Cluster, s.token[:len(s.token)-8] + "AAAAAAAA"}.submit(t, "true"), 1, "refused the token")

		shortLived := site{s.Cluster, s.newToken(t, "1")}
		var r tc.Result
		tc.Eventually(t, "the token expires", func() bool {
			r = shortLived.submit(t, "-p", "nowhere", "true")
			return !strings.Contains(r.Stderr, "partition")
		})
		wantFailure(t, r, 1, "the token in SLURM_JWT expired at")
		if _, secret, _ := strings.Cut(shortLived.token, "="); strings.Contains(r.Stderr, secret) {
			t.Error("the message shows the token")
		}
	})
}
