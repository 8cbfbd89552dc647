package fabrics

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// Breach is in the line that the stand-in prints before it aborts a process.
const Breach = ": BREACH: "

// Embedded, so that go test forgets its results when they change.
//
//go:embed testdata/strict
var sources embed.FS

// standIn returns the directory that holds the provider, and below it the one for its sockets.
var standIn = sync.OnceValues(func() (string, error) {
	dir, err := testcluster.MkdirTemp("strict")
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, sources); err != nil {
		return "", err
	}
	files, err := fs.Glob(sources, "testdata/strict/*.c")
	if err != nil {
		return "", err
	}
	if err := compile(dir, append(files, "-shared", "-fPIC", "-fvisibility=hidden", "-o", "libstrict-fi.so")...); err != nil {
		return "", err
	}
	sockets := filepath.Join(dir, "sockets")
	if err := os.Mkdir(sockets, 0o700); err != nil {
		return "", err
	}
	return dir, os.Chmod(sockets, 0o777|os.ModeSticky) // for the accounts of a test cluster
})

func compile(dir string, args ...string) error {
	cmd := exec.Command("cc", append(args, "-std=gnu2x", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-lfabric")...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
