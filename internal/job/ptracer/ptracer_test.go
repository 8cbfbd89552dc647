package ptracer

import "testing"

func TestCommonAncestor(t *testing.T) {
	const stepd, server, wrapper, shell = 10, 11, 12, 20
	parents := map[int]int{stepd: 1, server: stepd, wrapper: stepd, shell: 1}
	for name, test := range map[string]struct{ parent, server, want int }{
		"a task of Slurm's":              {stepd, server, stepd},
		"under a wrapper":                {wrapper, server, stepd},
		"forked by the server":           {server, server, server},
		"under another launcher":         {shell, 0, anyProcess},
		"with another job's variable":    {shell, server, anyProcess},
		"first in a namespace of pids":   {0, server, anyProcess},
		"a server that init has adopted": {shell, stepd, anyProcess},
	} {
		if got := commonAncestor(test.parent, test.server, func(pid int) int { return parents[pid] }); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
