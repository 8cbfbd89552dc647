package detect

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/settings"
)

// What each launcher adds to the environment. OPEN names the PMI socket that
// reached the process; every launcher closes the one that it inherited.
// MARKED_OF is the size of the job in the process's rank mark.
const (
	salloc      = "SLURM_JOB_ID=41 SLURM_NTASKS=4 "
	batch       = salloc + "SLURM_PROCID=0 SLURMD_NODENAME=n1 "
	interactive = batch + "SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=1 "
	task        = batch + "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=2 OPEN= "
	uri         = "PMIX_SERVER_URI41=s.0;tcp4://127.0.0.1:9 "
	srunNone    = task + "SLURM_MPI_TYPE= SLURM_STEP_ID=1 "
	srunGompi   = task + uri + "SLURM_MPI_TYPE=gompi PMIX_NAMESPACE=gompi.41.0 PMIX_RANK=2 PMI_FD=5 OPEN=5 PMI_RANK=2 PMI_SIZE=4 "
	srunPMIx    = task + uri + "SLURM_MPI_TYPE=pmix_v4 PMIX_NAMESPACE=slurm.pmix.41.0 PMIX_RANK=2 "
	srunPMI2    = task + "SLURM_MPI_TYPE=pmi2 PMI_FD=6 OPEN=6 PMI_RANK=2 PMI_SIZE=4 "
	mpirun      = uri + "PMIX_NAMESPACE=123 PMIX_RANK=1 OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=3 OPEN= "
	hydra       = "PMI_FD=7 OPEN=7 PMI_RANK=1 PMI_SIZE=3 MPI_LOCALRANKID=1 "
	gompiRun    = uri + "PMIX_NAMESPACE=gompi.run.abc PMIX_RANK=1 PMI_FD=3 OPEN=3 PMI_RANK=1 PMI_SIZE=3 " + position
	position    = "GOMPI_RANK=1 GOMPI_WORLD_SIZE=3 OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=3 MPI_LOCALRANKID=1 "
	aprun       = "ALPS_APP_ID=77 ALPS_APP_PE=3 "
	pals        = "PALS_APID=ab PALS_RANKID=0 PALS_APINFO=$APINFO "
	shared      = "GOMPI_RENDEZVOUS=/shared "
)

func environment(t *testing.T, assignments string) (Environment, map[string]string) {
	t.Helper()
	vars := map[string]string{}
	for word := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(word, "=")
		vars[name] = value
	}
	if vars["PALS_APINFO"] == "$APINFO" {
		vars["PALS_APINFO"] = writeApinfo(t)
	}
	s, err := settings.Load(append(strings.Fields(assignments), settings.FileVariable+"="+os.DevNull))
	if err != nil {
		t.Fatal(err)
	}
	env := Environment{Getenv: func(name string) string { return vars[name] }, Settings: s}
	env.InheritedSocket = func(fd int) bool {
		open, err := env.number("OPEN")
		return err == nil && open == fd
	}
	env.RankMark = func() (rank, size int) {
		size, _ = env.number("MARKED_OF")
		return 0, size
	}
	return env, vars
}

// writeApinfo describes two ranks on one node, with tables that overlap in zeros.
func writeApinfo(t *testing.T) string {
	t.Helper()
	file := make([]byte, 256)
	binary.NativeEndian.PutUint32(file, 1)
	for at, v := range map[int]uint64{8: 256, 64: 12, 72: 136, 88: 68, 96: 160} {
		binary.NativeEndian.PutUint64(file[at:], v)
	}
	for at, v := range map[int]uint32{56: 1, 80: 2, 104: 1} {
		binary.NativeEndian.PutUint32(file[at:], v)
	}
	copy(file[164:], "nid1")
	path := filepath.Join(t.TempDir(), "apinfo")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWorkingEnvironments(t *testing.T) {
	for name, c := range map[string]struct {
		env, component string
		method         Method
		rank           int
	}{
		"nothing":                       {"", "standalone", Alone, 0},
		"cleared, one rank":             {"MARKED_OF=1", "standalone", Alone, 0},
		"cleared, forced apart":         {"MARKED_OF=4 GOMPI_ESS=standalone", "standalone", Alone, 0},
		"mpirun in a cleared rank":      {"MARKED_OF=4 " + mpirun, "standalone", PMIx, 1},
		"salloc shell":                  {salloc, "standalone", Alone, 0},
		"batch script":                  {batch, "standalone", Alone, 0},
		"interactive step":              {interactive, "standalone", Alone, 0},
		"one task":                      {srunNone + "SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0", "slurm", Alone, 0},
		"srun gompi":                    {srunGompi, "slurm", PMIx, 2},
		"srun gompi, wrapper closes fd": {srunGompi + "OPEN=", "slurm", PMIx, 2},
		"srun gompi by default":         {srunGompi + "SLURM_MPI_TYPE=", "slurm", PMIx, 2},
		"srun gompi, heterogeneous":     {srunGompi + "SLURM_JOB_ID=42 SLURM_HET_SIZE=2 SLURM_MPI_TYPE=", "slurm", PMIx, 2},
		"sbatch from a gompi step":      {srunGompi + "SLURM_JOB_ID=42 SLURM_STEP_ID= OPEN= PMI_SIZE=1", "standalone", Alone, 0},
		"srun pmix":                     {srunPMIx, "slurm", PMIx, 2},
		"srun pmi2":                     {srunPMI2, "slurm", PMI, 2},
		"mpirun":                        {mpirun, "standalone", PMIx, 1},
		"mpiexec":                       {hydra, "standalone", PMI, 1},
		"gompi run":                     {gompiRun, "standalone", PMIx, 1},
		"mpirun in a batch script":      {batch + mpirun, "standalone", PMIx, 1},
		"mpirun's daemon in a step":     {srunNone + mpirun, "standalone", PMIx, 1},
		"mpirun in a gompi step":        {srunGompi + mpirun, "standalone", PMIx, 1},
		"mpirun in a pmi2 step":         {srunPMI2 + mpirun, "standalone", PMIx, 1},
		"mpiexec in a gompi step":       {srunGompi + hydra, "standalone", PMI, 1},
		"mpiexec in a pmix step":        {srunPMIx + hydra, "standalone", PMI, 1},
		"gompi run in a plain step":     {srunNone + gompiRun, "standalone", PMIx, 1},
		"gompi run in a pmi2 step":      {srunPMI2 + gompiRun, "standalone", PMIx, 1},
		"mpiexec under gompi run":       {gompiRun + hydra, "standalone", PMI, 1},
		"pmi2 step under gompi run":     {gompiRun + srunPMI2 + "PMI_RANK=1 SLURM_PROCID=1", "slurm", PMI, 1},
		"gompi run, protocols unset":    {position, "standalone", Alone, 0},
		"gompi run through aprun":       {aprun + gompiRun, "standalone", PMIx, 1},
		"pmi2 step in a gompi step":     {srunGompi + srunPMI2, "slurm", PMI, 2},
		"pmi2 step under mpirun":        {mpirun + srunPMI2, "slurm", PMI, 2},
		"pmix step under mpiexec":       {hydra + srunPMIx, "slurm", PMIx, 2},
		"gompi step on a Cray":          {aprun + srunGompi, "slurm", PMIx, 2},
		"aprun":                         {aprun + shared + "GOMPI_SIZE=4", "alps", Rendezvous, 3},
		"aprun, one rank":               {aprun + "ALPS_APP_PE=0 GOMPI_SIZE=1", "alps", Alone, 0},
		"PALS's aprun":                  {aprun + pals + shared + "PMI_SIZE=2", "alps", Rendezvous, 0},
		"srun cray_shasta":              {task + pals + shared + "SLURM_MPI_TYPE=cray_shasta", "alps", Rendezvous, 0},
		"forced apart":                  {srunNone + "GOMPI_ESS=standalone", "standalone", Alone, 0},
		"forced standalone with PMIx":   {srunGompi + "GOMPI_ESS=standalone", "standalone", PMIx, 2},
		"forced alps under mpirun":      {mpirun + aprun + shared + "GOMPI_SIZE=4 GOMPI_ESS=alps", "alps", Rendezvous, 3},
	} {
		t.Run(name, func(t *testing.T) {
			env, _ := environment(t, c.env)
			got, all := Select(env)
			if got.Verdict != Mine || got.Component != c.component || got.Method != c.method || got.Rank != c.rank {
				t.Errorf("got %+v, want %+v", got, c)
			}
			for _, a := range all {
				if (a.Verdict == NotMine) == (a.Component == c.component) || a.Reason == "" || a.Reason[0] == ',' {
					t.Errorf("%s answers %s (%s)", a.Component, a.Verdict, a.Reason)
				}
			}
		})
	}
}

func TestBrokenEnvironments(t *testing.T) {
	for name, c := range map[string]struct {
		env, component, message string
		echo                    bool
	}{
		"no manager, task 0":      {srunNone + "SLURM_PROCID=0", "slurm", "one of 4 Slurm tasks, but the step has no process manager; rerun with srun --mpi=gompi", false},
		"no manager, task 2":      {task, "slurm", "srun --mpi=gompi", true},
		"plain step in a gompi's": {srunGompi + srunNone, "slurm", "no process manager", true},
		"plain step in a pmix's":  {srunPMIx + srunNone, "slurm", "no process manager", true},
		"wrapper closed PMI_FD":   {srunPMI2 + "OPEN=", "slurm", "srun --mpi=pmi2; make sure that any wrapper", false},
		"cleared":                 {"MARKED_OF=4", "standalone", "rank 0 of 4 cannot join its job: its environment was cleared", false},
		"cleared but for the job": {salloc + "MARKED_OF=4", "standalone", "environment was cleared", false},
		"no URI":                  {srunPMIx + "PMIX_SERVER_URI41=", "slurm", "PMIx 3 or later", false},
		"mpiexec lost its socket": {hydra + "OPEN=", "standalone", "PMI_SIZE says that this is one of 3 ranks", false},
		"mpirun without PMIx":     {mpirun + "PMIX_NAMESPACE=", "standalone", "OMPI_COMM_WORLD_SIZE says", false},
		"rank out of range":       {hydra + "PMI_RANK=3", "standalone", "PMI_RANK is 3, but PMI_SIZE is 3", false},
		"PMI by port":             {"PMI_PORT=h:1", "standalone", "-pmi-port", false},
		"aprun without a size":    {aprun + shared, "alps", "set GOMPI_SIZE", true},
		"aprun, size too small":   {aprun + shared + "GOMPI_SIZE=3", "alps", "rank 3, but GOMPI_SIZE is 3", false},
		"aprun, bad rank":         {aprun + "ALPS_APP_PE=x", "alps", `ALPS_APP_PE is "x"`, false},
		"no rendezvous":           {pals, "alps", "set GOMPI_RENDEZVOUS", false},
		"no apinfo":               {pals + shared + "PALS_APINFO=/nonexistent", "alps", "no such file", false},
		"forced in vain":          {batch + "GOMPI_ESS=slurm", "slurm", "GOMPI_ESS is slurm, but this is a Slurm job's script", false},
	} {
		t.Run(name, func(t *testing.T) {
			env, _ := environment(t, c.env)
			got, _ := Select(env)
			if got.Verdict != Broken || got.Component != c.component || !strings.Contains(got.Reason, c.message) || got.Echo != c.echo {
				t.Errorf("got %+v, want %+v", got, c)
			}
		})
	}
}

func TestChildOfARank(t *testing.T) {
	for _, c := range []struct {
		parent, since string
		want          Method
	}{
		{srunGompi, "", Alone},
		{srunGompi + "GOMPI_ESS=slurm ", "", Alone},
		{hydra, "OPEN=", Alone},
		{aprun + shared + "GOMPI_SIZE=4 ", "", Alone},
		{hydra, hydra, PMI},
		{srunGompi, "SLURM_STEP_ID=1 PMIX_NAMESPACE=gompi.41.1", PMIx},
	} {
		parent, _ := environment(t, c.parent)
		child, vars := environment(t, c.parent+c.since)
		vars[TakenVariable] = parent.Identity()
		if got, _ := Select(child); got.Verdict != Mine || got.Method != c.want {
			t.Errorf("%s then %s: got %+v", c.parent, c.since, got)
		}
	}
}

func TestInheritedSocket(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = unix.Close(pair[0]), unix.Close(pair[1]) }()
	unix.CloseOnExec(pair[1])
	for fd, want := range map[int]bool{pair[0]: true, pair[1]: false, 1 << 20: false} {
		if got := inheritedSocket(fd); got != want {
			t.Errorf("descriptor %d: got %v", fd, got)
		}
	}
}
