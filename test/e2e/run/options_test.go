//go:build e2e

package run

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

// onTwoHosts is a command line that deals ranks to two daemons.
const onTwoHosts = "gompi run --launcher local --host a,b --map-by node "

// chatter prints the rank on both streams.
const chatter = ` sh -c 'echo out $GOMPI_RANK; echo err $GOMPI_RANK >&2'`

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestStreamOptions(t *testing.T) {
	c := borrow(t)
	const reader = ` sh -c 'echo $GOMPI_RANK $(cat)'`
	wantLines(t, c.Do(t, shell("echo in | "+onTwoHosts+"-n 4 --stdin 3"+reader)), "0", "1", "2", "3 in")
	wantFault(t, c.Do(t, shell("gompi run -n 2 --stdin 2 true")), 1, "--stdin names rank 2, but the job's last rank is 1")
	wantLines(t, c.Do(t, shell("gompi run -n 1 --merge-stderr-to-stdout"+chatter)), "out 0", "err 0")
	if r := c.Do(t, shell("gompi run -q -n 2 sh -c 'exit 3'")); r.Code != 3 || r.Stderr != "" {
		t.Errorf("want a silent exit code 3, got %v", r)
	}
	wantFault(t, c.Do(t, shell("gompi run -q -n 1 ./absent")), 127, "./absent")
}

func TestOutputFiles(t *testing.T) {
	c := borrow(t)
	// These are more files than stay open at once.
	const ranks = 33
	writeFile(t, c.Home+"/100%r/1/rank.00/stdout", "stale text\n", 0o666)
	c.Root(t, tc.Head, `chmod -R a+w "$1"`, c.Home+"/100%r")
	r := c.Do(t, shell(onTwoHosts+"--output-filename 100%r -n "+fmt.Sprint(ranks)+chatter))
	if strings.Count(r.OK(t), "out") != ranks || strings.Count(r.Stderr, "err") != ranks {
		t.Errorf("want a copy of every line, got %v", r)
	}
	for rank := range ranks {
		dir := fmt.Sprintf("%s/100%%r/1/rank.%02d/", c.Home, rank)
		wantFile(t, dir+"stdout", fmt.Sprintln("out", rank))
		wantFile(t, dir+"stderr", fmt.Sprintln("err", rank))
	}

	// In a batch script another process, in another directory, writes the files.
	c.Run(t, "sbatch", "-Q", "--wait", "-n2", "-o", "log", "--wrap", "gompi run --output-filename only:nocopy,nojobid printf text").OK(t)
	wantFile(t, c.Home+"/only/rank.1/stdout", "text")
	wantFile(t, c.Home+"/only/rank.1/stderr", "")
	wantFile(t, c.Home+"/log", "")

	wantLines(t, c.Do(t, shell(onTwoHosts+"-l -outfile-pattern o.%r -errfile-pattern errors"+chatter+"; cat errors")), "[0] err 0", "[1] err 1")
	wantFile(t, c.Home+"/o.1", "[1] out 1\n")
	wantFault(t, c.Do(t, shell("gompi run -n 1 -outfile /dev/full echo lost")), 1, "output is incomplete", "no space left")
	wantFault(t, c.Do(t, shell("gompi run -n 1 --output-filename log sleep 600")), 1, "log: not a directory")
}

func TestEnvironmentOptions(t *testing.T) {
	c := borrow(t)
	show := writeFile(t, c.Home+"/show", "#!/bin/sh\necho $GOMPI_RANK ${A:--} ${B:--} ${HOME:+home}\n", 0o755)
	run := func(line string) tc.Result {
		return c.Do(t, tc.Cmd{Args: gompiRun(strings.Fields(strings.ReplaceAll(line, "show", show))...), Env: []string{"A=a", "B=b"}})
	}
	wantLines(t, run("-genvlist A,UNSET show : -envlist B show : -envall show : -envnone -env B 1 show"), "0 a - home", "1 - b home", "2 a b home", "3 - 1 home")
	wantLines(t, run("-genv A 1 -genvlist A -n 1 show"), "0 1 - home")
	wantLines(t, run("-x A=1 show : -x A=2 show"), "0 1 b home", "1 2 b home")
	wantLines(t, run("-n 1 --mca btl self,vader --pmixmca ptl_base_verbose 0 printenv OMPI_MCA_btl PMIX_MCA_ptl_base_verbose"), "self,vader", "0")
	if r := run("--allow-run-as-root -V"); !strings.HasPrefix(r.OK(t), "gompi version ") {
		t.Errorf("want the version, got %v", r)
	}
	wantFault(t, run("--xterm 0 show"), 2, "cannot honour --xterm")
}

// The real launchers say what the files mean.
func TestProgramFilesAsUnderThePeers(t *testing.T) {
	c := borrow(t)
	writeFile(t, c.Home+"/show", "#!/bin/sh\necho ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} $A $B $@\n", 0o755)
	for _, test := range []struct {
		peer         peermpi.Peer
		option, text string
	}{
		{peermpi.OpenMPI4(), "--app", "# two programs\n-np 1 -x A=1 ./show \"x\" # c\n\n-n 1 -x B=2 ./show y // c\n"},
		{peermpi.MPICH4(), "-configfile", "# two programs\n-n 1 -env A 1 ./show \"x\"\n\n-n 1 -env B 2 ./show y\n"},
	} {
		if err := test.peer.Check(); err != nil {
			tc.Missing(t, err.Error())
		}
		file := writeFile(t, c.Home+"/programs", test.text, 0o644)
		wantLines(t, c.Run(t, test.peer.Launcher, test.option, file), `0 1 "x"`, "1 2 y")
		wantLines(t, c.Run(t, gompiRun(test.option, file)...), `0 1 "x"`, "1 2 y")
	}
}
