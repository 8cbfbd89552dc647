package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// play returns what rank 0 prints, or its error.
func play(t *testing.T, ranks int, cfg config) string {
	t.Helper()
	return playWith(t, ranks, cfg, new(mpi.Stop))
}

// playWith is play in which the last rank alone has stop.
func playWith(t *testing.T, ranks int, cfg config, stop *mpi.Stop) string {
	t.Helper()
	var out strings.Builder
	cfg.check = true
	mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
		own := new(mpi.Stop)
		if c.Rank() == ranks-1 {
			own = stop
		}
		if err := run(t.Context(), c, cfg, own, &out); err != nil && c.Rank() == 0 {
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

func TestStoppedTwiceAndResumed(t *testing.T) {
	name := filepath.Join(t.TempDir(), "life.ckpt")
	stop := mpi.NotifyStop(syscall.SIGUSR1)
	if err := syscall.Kill(os.Getpid(), syscall.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	generation := 0
	for _, ranks := range []int{4, 2} {
		got := playWith(t, ranks, config{n: 31, steps: math.MaxInt, resume: name}, stop)
		_, last, _ := strings.Cut(got, "\n")
		format := fmt.Sprintf("checkpoint: generations %d to %%d on %d ranks are saved", generation, ranks)
		if _, err := fmt.Sscanf(last, format, &generation); err != nil {
			t.Fatalf("got %q, want %q: %v", got, format, err)
		}
	}
	want := fmt.Sprintf("generations %d to %d on 3 ranks match", generation, generation+5)
	if got := play(t, 3, config{steps: generation + 5, resume: name}); !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := os.Stat(name); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a finished run has left its checkpoint: %v", err)
	}
}

func TestPageShowsThisCode(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	page := read("../../docs/use/time-limits.md")
	for language, name := range map[string]string{"go": "main.go", "bash": "life.sbatch"} {
		block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(page)
		if block == nil || !strings.Contains(read(name), block[1]) {
			t.Errorf("the page's %s is not that of %s: %q", language, name, block)
		}
	}
}
