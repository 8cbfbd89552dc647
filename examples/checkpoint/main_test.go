package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// play returns what rank 0 prints, or its error.
func play(t *testing.T, ranks int, cfg config) string {
	t.Helper()
	var out strings.Builder
	mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
		if err := run(t.Context(), c, cfg, &out); err != nil && c.Rank() == 0 {
			out.WriteString(err.Error())
		}
	})
	return out.String()
}

func TestWrittenByFourRestoredByThree(t *testing.T) {
	name := filepath.Join(t.TempDir(), "life.ckpt")
	expect := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect(play(t, 4, config{n: 31, steps: 7, save: name}), "generations 0 to 7 on 4 ranks match")
	expect(play(t, 3, config{steps: 5, restore: name}), "generations 7 to 12 on 3 ranks match")

	saved, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	if alive := bytes.Count(saved[headerSize:], []byte{1}); alive < 31 {
		t.Fatalf("only %d cells are alive, so the check proves little", alive)
	}
	saved[len(saved)-1] ^= 1
	for want, damaged := range map[string][]byte{"1 cells differ": saved, "not a whole checkpoint": saved[:100]} {
		if err := os.WriteFile(name, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		expect(play(t, 3, config{restore: name}), want)
	}
}
