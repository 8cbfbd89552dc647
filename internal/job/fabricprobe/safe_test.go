package fabricprobe

import (
	"testing"
	"testing/fstest"
)

func TestSafeToSkip(t *testing.T) {
	const file = "etc/openmpi/" + siteFile
	patterns := []string{"etc/openmpi*/" + siteFile}
	for parameters, want := range map[string]bool{
		"": true,
		"mtl = ^ofi\r\nbtl = ^uct,openib,ofi\npml=\"^ucx\"\nosc = sm\n": true,
		"# pml = ucx\nbtl_base_verbose = 1\n":                           true,
		"pml = ucx\n":                                                   false,
		"mtl = ^ofi\n  btl = self,tcp\n":                                false,
		"btl = ^ofi,vader\n":                                            false,
	} {
		if got := safeToSkip(fstest.MapFS{file: {Data: []byte(parameters)}}, nil, patterns); got != want {
			t.Errorf("%q: got %v", parameters, got)
		}
	}
	if safeToSkip(fstest.MapFS{}, nil, patterns) {
		t.Error("it is called safe with no parameter file seen")
	}
	if safeToSkip(fstest.MapFS{file: {}, "sys/class/infiniband/mlx5_0": {}}, nil, patterns) {
		t.Error("it is called safe on a node with InfiniBand")
	}
}
