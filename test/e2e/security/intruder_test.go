//go:build e2e

// Package security checks, on a cluster of its own, that only a step's user gets into the
// step, and that the plugin's root code withstands that user.
package security

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// The stranger has all that rank 3 has but its user id, and comes before it.
func TestAnotherUserCannotTakeARanksPlace(t *testing.T) {
	t.Parallel()
	for _, m := range []subject.MPI{subject.Go, subject.OpenMPI} {
		t.Run(m.Name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			gate := subject.NewGate(c)
			cmd := m.Srun(t, subject.Layout, "loop", "1")
			cmd.Args = slices.Insert(cmd.Args, len(cmd.Args)-3, "sh", "-c",
				`if [ $SLURM_PROCID = 3 ]; then env -0 >"$0.env"; echo waiting; until [ -e "$0" ]; do sleep 0.02; done; fi; exec "$@"`, string(gate))
			job := subject.Job{Process: c.Start(t, cmd), Gate: gate}
			job.WaitOutput(t, "waiting", 1)
			stolen, err := os.ReadFile(string(gate) + ".env")
			if err != nil {
				t.Fatal(err)
			}
			env := slices.DeleteFunc(strings.Split(string(stolen), "\x00"), func(e string) bool { return e == "" || strings.HasPrefix(e, "PMI_FD=") })

			r := c.Do(t, testcluster.Cmd{Args: []string{m.Program(t), "abort", "9"}, Env: env, Host: "n2", User: testcluster.Stranger})
			if r.Code == 0 || r.Code == 9 || strings.Contains(r.Stdout, "ready") {
				t.Errorf("the stranger got in: %v", r)
			}
			subject.Logged(t, c, fmt.Sprint(testcluster.Stranger.ID()))
			c.Root(t, "n2", "find /tmp /dev/shm -mindepth 1 -user stranger -delete")
			job.Finish(t)
		})
	}
}

// Go ranks come in by a Unix socket, which any user can reach. To the step, root is just another user.
func TestTheUnixSocketAdmitsOnlyTheStepsUser(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	job := subject.Go.Waiting(t, c)
	name := regexp.MustCompile(`@gompi-pmix/\d+`).FindString(c.Root(t, "n2", "ss -Hxl"))
	var conn net.Conn
	if err := c.Enter("n2", func() (err error) { conn, err = net.Dial("unix", name); return err }); err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if said, err := io.ReadAll(conn); len(said) > 0 || err != nil {
		t.Errorf("read %q, %v; want the connection closed", said, err)
	}
	subject.Logged(t, c, "refused a PMIx connection from user 0")
	job.Finish(t)
}

// listeners returns the TCP addresses on which gompid and Go ranks listen on host.
func listeners(t *testing.T, c *testcluster.Cluster, host string) []string {
	t.Helper()
	var addresses []string
	for _, match := range regexp.MustCompile(`:(\d+) .*"(gompid|gorank)"`).FindAllStringSubmatch(c.Root(t, host, "ss -Hltnp"), -1) {
		address := net.JoinHostPort(testcluster.Address(host), match[1])
		if strings.Contains(c.Root(t, host, `ss -Hltn sport = ":$1"`, match[1]), "127.0.0.1") {
			address = net.JoinHostPort("127.0.0.1", match[1])
		}
		addresses = append(addresses, address)
	}
	if len(addresses) == 0 {
		t.Fatalf("nothing listens on %s", host)
	}
	return addresses
}

func dial(t *testing.T, c *testcluster.Cluster, host, address string) net.Conn {
	t.Helper()
	var conn net.Conn
	if err := c.Enter(host, func() (err error) { conn, err = net.Dial("tcp", address); return err }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return conn
}

func TestStrayConnectionsDisturbNothing(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	job := subject.Go.Waiting(t, c)
	noise := make([]byte, 1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, host := range []string{testcluster.Head, "n1", "n2"} {
		for _, address := range listeners(t, c, host) {
			for range 100 {
				dial(t, c, host, address) // and say nothing
			}
			for _, junk := range [][]byte{noise, []byte(strings.Repeat("GET / HTTP/1.0\r\n", 100)), slices.Repeat([]byte{0xff}, 4096)} {
				conn := dial(t, c, host, address)
				_, _ = conn.Write(junk) // it may hang up first
				if answer, err := io.ReadAll(conn); os.IsTimeout(err) || len(answer) > 512 {
					t.Errorf("%s on %s did not hang up on junk: %d bytes, %v", address, host, len(answer), err)
				}
			}
		}
	}
	job.Finish(t)
	if n := len(subject.Messages(c.Log(t))); n > 100 {
		t.Errorf("the strays caused %d lines in slurmd.log", n)
	}
}

func TestSecretsStayOutOfSight(t *testing.T) {
	t.Parallel()
	// Slurm logs what the plugin adds to the environment under this flag, which shows us the token.
	c := testcluster.Start(t, testcluster.Config{Nodes: 2, Conf: []string{"SlurmdDebug=debug5", "DebugFlags=MPI"}})
	job := subject.Go.Waiting(t, c, "GOMPI_DEBUG=debug5")
	match := regexp.MustCompile(`GOMPI_INTERNAL_STEP=1 \S+ \d+ ([0-9a-f]{32})`).FindStringSubmatch(c.Log(t))
	if match == nil {
		t.Fatal("slurmd.log does not show the token")
	}
	places := map[string]string{
		"scontrol":         c.Run(t, "sh", "-c", "scontrol -d show job; scontrol show step").OK(t),
		"gompi's own logs": strings.Join(subject.Messages(c.Log(t)+job.Stderr()), "\n"),
	}
	for _, host := range c.Hosts() {
		for _, p := range c.Processes(host) {
			environ, _ := os.ReadFile(c.Path(host, filepath.Join("/proc", fmt.Sprint(p.PID), "environ")))
			places[fmt.Sprint(p.Name, " ", p.PID, " on ", host)] = fmt.Sprint(p.Args, string(environ))
		}
	}
	for place, text := range places {
		if strings.Contains(text, match[1]) {
			t.Errorf("the token shows in %s", place)
		}
	}
	job.Open(t)
	job.Wait(t).OK(t)
}
