package slurmplugin

import (
	"io"
	"os"
	"strings"
	"testing"
)

func TestRunRefusesByName(t *testing.T) {
	for args, want := range map[string]string{
		"":               "not by hand",
		"server 1":       "not by hand",
		"slurm-server 2": "mpi_gompi.so speaks version 2 of the plugin conversation and gompid 0.",
	} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		stderr := os.Stderr
		os.Stderr = w
		code := Run(strings.Fields(args))
		os.Stderr = stderr
		w.Close()
		if got, _ := io.ReadAll(r); code == 0 || !strings.Contains(string(got), want) {
			t.Errorf("gompid %s: exit code %d and %q, want %q", args, code, got, want)
		}
	}
}
