package fabricprobe

import (
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"
)

func TestVariables(t *testing.T) {
	all := []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_mtl=^psm,psm2,ofi", "OMPI_MCA_btl=^ofi,uct,openib", "UCX_MEM_EVENTS=no"}
	const parameters = "home/u/.openmpi/mca-params.conf"
	for name, c := range map[string]struct {
		files   fstest.MapFS
		environ []string
		want    []string
	}{
		"plain node":                {want: all},
		"drivers without devices":   {files: fstest.MapFS{"sys/class/infiniband": {Mode: fs.ModeDir}, "dev/nvidiactl": {}}, want: all},
		"display without rendering": {files: fstest.MapFS{"dev/dri/card0": {}}, want: all},
		"InfiniBand":                {files: fstest.MapFS{"sys/class/infiniband/mlx5_0": {}}},
		"Slingshot":                 {files: fstest.MapFS{"sys/class/cxi/cxi0": {}}},
		"NVIDIA GPU":                {files: fstest.MapFS{"dev/nvidia0": {}}},
		"AMD GPU":                   {files: fstest.MapFS{"dev/kfd": {}}},
		"user's pml":                {environ: []string{"OMPI_MCA_pml=cm"}},
		"user's empty btl":          {environ: []string{"OMPI_MCA_btl="}},
		"user's parameter files":    {environ: []string{"OMPI_MCA_mca_base_param_files=/x"}},
		"user's UCX variable":       {environ: []string{"UCX_MEM_EVENTS=yes"}, want: all[:3]},
		"unrelated parameter":       {environ: []string{"OMPI_MCA_btl_tcp_if_include=eth0"}, want: all},
		"choice in the user's file": {
			files: fstest.MapFS{parameters: {Data: []byte("# mine\r\n  mtl = ofi\r\n")}}, environ: []string{"HOME=/home/u/"},
		},
		"comment in the user's file": {
			files: fstest.MapFS{parameters: {Data: []byte("# mtl = ofi\nbtl_base_verbose = 1\n")}}, environ: []string{"HOME=/home/u"}, want: all,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := variables(c.files, c.environ); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
