//go:build e2e

package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func dynamic(t *testing.T, peer peermpi.Peer, layout string, args ...string) testcluster.Result {
	t.Helper()
	program := testcluster.CProgram(t, peer, "testdata/dynamic.c")
	return srun(t, testcluster.Borrow(t), peer.Env, append(append(strings.Fields(layout), program), args...)...)
}

func TestPublishAndConnect(t *testing.T) {
	forPeers(t, acrossNodes(), func(t *testing.T, peer peermpi.Peer) {
		wantLines(t, dynamic(t, peer, "-N2 -n3", "connect"), []string{
			"server 0 of 3: 2 remote, 0 of 3 merged",
			"client 1 of 3: 1 remote, 1 of 3 merged",
			"client 2 of 3: 1 remote, 2 of 3 merged",
		})
	})
}

var spawnOutput = append(
	lines(3, func(i int) string { return fmt.Sprintf("child %d of 3: 2 remote, %d of 5 merged", i, 2+i) }),
	lines(2, func(i int) string { return fmt.Sprintf("parent %d of 2: 3 remote, %d of 5 merged", i, i) })...)

func TestSpawn(t *testing.T) {
	forPeers(t, acrossNodes(), func(t *testing.T, peer peermpi.Peer) {
		wantLines(t, dynamic(t, peer, "-N2 -n2", "spawn"), spawnOutput)
	})
}

func TestSpawnThatCannotWork(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, program, want string }{
		{"no program", "/absent", "cannot spawn: cannot start /absent on n1: no such file or directory"},
		{"no MPI", "/bin/true", "exited before calling init while rank 0 waits for "}, // those that have by then
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			if r := dynamic(t, peermpi.OpenMPI4(), "-w n1,n2 -n2", "spawn", test.program); r.Code == 0 || !strings.Contains(r.Stderr, test.want) {
				t.Errorf("want a failure that says %q, got %v", test.want, r)
			}
		})
	}
}

func TestSessions(t *testing.T) {
	forPeers(t, []peermpi.Peer{peermpi.OpenMPI5(), mpich5()}, func(t *testing.T, peer peermpi.Peer) {
		wantLines(t, dynamic(t, peer, "-N2 -n3", "sessions"),
			lines(3, func(i int) string { return fmt.Sprintf("session %d of 3: sum 3, built-in sets 1", i) }))
	})
}

func TestMPICHStartsASecondSession(t *testing.T) {
	t.Parallel()
	peer := mpich5()
	program, c := testcluster.CProgram(t, peer, "testdata/dynamic.c"), testcluster.Borrow(t)
	once := lines(3, func(i int) string { return fmt.Sprintf("session %d of 3: sum 3, built-in sets 1", i) })
	for _, launcher := range []string{"srun --mpi=gompi -N2 -n3", "gompi run --launcher local --host a:2,b:1 -n 3"} {
		wantLines(t, run(t, c, peer.Env, append(strings.Fields(launcher), program, "two-sessions")), slices.Repeat(once, 2))
	}
}
