package unwind

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// receiving starts a single rank, and stops it in MPI_Recv.
func receiving(t testing.TB, peer peermpi.Peer) (pid int, program string, s Sample) {
	t.Helper()
	err := peer.Check()
	if err != nil {
		testcluster.Missing(t, err.Error())
	}
	program = filepath.Join(t.TempDir(), "receive")
	check(t, peer.Build(t.Context(), program, "testdata/receive.c", "-g", "-O2"))
	cmd := exec.Command(program)
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir(), "OMPI_MCA_ess_singleton_isolated=1", "OMPI_MCA_btl=self", "UCX_TLS=self")
	out := must(cmd.StdoutPipe())
	pid = start(t, cmd)
	_, err = bufio.NewReader(out).ReadString('\n')
	check(t, err)
	trace(t, pid)

	p := must(newFiles(t).Process(pid))
	deadline := time.Now().Add(time.Minute)
	for time.Now().Before(deadline) {
		s = stopped(t, pid)
		if slices.ContainsFunc(p.Unwind(s).Frames, func(f Frame) bool { return slices.Contains(p.Names(f), "PMPI_Recv") }) {
			return pid, program, s
		}
		runBriefly(t, pid)
	}
	t.Fatal("the rank was never seen in MPI_Recv")
	return 0, "", s
}

func runBriefly(t testing.TB, pid int) {
	check(t, unix.PtraceCont(pid, 0))
	time.Sleep(time.Millisecond)
	check(t, unix.PtraceInterrupt(pid))
	must(unix.Wait4(pid, nil, unix.WALL, nil))
}

func TestPollingRank(t *testing.T) {
	for _, peer := range []peermpi.Peer{peermpi.OpenMPI4(), peermpi.MPICH4()} {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			pid, program, _ := receiving(t, peer)
			p := must(newFiles(t).Process(pid))
			for range 50 {
				runBriefly(t, pid)
				expectFrames(t, p, stopped(t, pid), program, []string{at("main", "receive.c", "receive")})
			}
		})
	}
}

func BenchmarkOpenMPIRank(b *testing.B) {
	pid, program, s := receiving(b, peermpi.OpenMPI4())
	unwind := func(b *testing.B, files *Files, lines bool) {
		p := must(files.Process(pid))
		stack := p.Unwind(s)
		if !stack.Complete {
			b.Fatalf("got %+v", stack)
		}
		for _, f := range stack.Frames {
			if lines && f.Object == program {
				p.Source(f)
			}
		}
	}
	for name, lines := range map[string]bool{"cold": false, "cold with lines": true} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				files := NewFiles()
				unwind(b, files, lines)
				files.Close()
			}
		})
	}
	b.Run("files cached", func(b *testing.B) {
		b.ReportAllocs()
		files := newFiles(b)
		for b.Loop() {
			unwind(b, files, false)
		}
	})
	b.Run("process cached", func(b *testing.B) {
		b.ReportAllocs()
		p := must(newFiles(b).Process(pid))
		for b.Loop() {
			p.Unwind(s)
		}
	})
}
