package cleanup

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// This test is not parallel, so that no other's fork holds its files open.
func TestOnlyAbandonedFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	create := func(name string) *os.File { return must(os.Create(filepath.Join(dir, name))) }
	create("abandoned").Close()
	defer create("open").Close()
	mapped := create("mapped")
	defer unix.Munmap(must(unix.Mmap(int(mapped.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED))) //nolint:errcheck // the test is over
	mapped.Close()

	removeAbandoned(dir + "/*")
	if diff := cmp.Diff([]string{dir + "/mapped", dir + "/open"}, must(filepath.Glob(dir+"/*"))); diff != "" {
		t.Error(diff)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
