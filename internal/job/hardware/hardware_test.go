//go:build linux && !gompi_portable

package hardware

import (
	"fmt"
	"runtime"
	"testing"
	"testing/fstest"
)

func TestRead(t *testing.T) {
	// The kernel's numbers alternate between two sockets, and CPUs i and i+4 share a core. CPU 5 is not ours.
	sys := fstest.MapFS{}
	for cpu := range 8 {
		core := fmt.Sprintf("%d,%d", cpu%4, cpu%4+4)
		for name, text := range map[string]string{
			"topology/thread_siblings_list": core, "topology/physical_package_id": fmt.Sprint(7 - cpu%2),
			"cache/index0/level": "1", "cache/index0/shared_cpu_list": core,
			"cache/index1/level": "1", "cache/index1/shared_cpu_list": "0-7",
			"cache/index2/level": "4", "cache/index2/shared_cpu_list": "0-7",
		} {
			sys[fmt.Sprintf("cpu%d/%s", cpu, name)] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
	}
	const cores = "[[0 4] [2 6] [1] [3 7]]"
	want := "map[core:" + cores + " hwthread:[[0] [4] [2] [6] [1] [3] [7]] l1cache:" + cores +
		" node:[[0 4 2 6 1 3 7]] numa:[[0 4 2 6 1 3 7]] socket:[[0 4 2 6] [1 3 7]]]"
	if got := fmt.Sprint(Read(sys, CPUs{0, 1, 2, 3, 4, 6, 7})); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	for want, cpus := range map[string]CPUs{
		"map[l1cache:1,5 node:all numa:all socket:6]": {1, 5},
		"map[node:all numa:all socket:7]":             {0, 2, 4, 6},
		"map[node:all numa:all]":                      {0, 1, 2, 3},
		"map[]":                                       nil,
	} {
		if got := fmt.Sprint(Enclosing(sys, cpus)); got != want {
			t.Errorf("CPUs %v are within %s, want %s", cpus, got, want)
		}
	}
}

func TestReadWithoutSysfs(t *testing.T) {
	if got := fmt.Sprint(Read(fstest.MapFS{}, CPUs{1, 2})); got != "map[hwthread:[[1] [2]] node:[[1 2]] numa:[[1 2]]]" {
		t.Error(got)
	}
}

func TestLocal(t *testing.T) {
	m, err := Local()
	if err != nil || len(m.All()) != runtime.NumCPU() || len(m[Core]) == 0 {
		t.Errorf("got %v, %v", m, err)
	}
}
