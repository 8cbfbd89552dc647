package procwatch

import "testing"

func TestOOMCounterFile(t *testing.T) {
	for cgroups, want := range map[string]string{
		"4:memory:/slurm/job_1/step_0\n0::/\n": "/sys/fs/cgroup/memory/slurm/job_1/step_0/memory.oom_control",
		"0::/job_1/step_0/user/task_0\n":       "/sys/fs/cgroup/job_1/step_0/user/memory.events",
		"":                                     "",
	} {
		if got := oomCounterFile(cgroups); got != want {
			t.Errorf("%q: got %s, want %s", cgroups, got, want)
		}
	}
}
