// Package cleanup removes the files that a step must not leave behind.
//
// A server tracks paths in [Files] while its ranks run, and removes them when the job ends. If it
// is killed first, its host calls [Sweep]. Both run as the job's user, so a rank can have nothing
// removed that it could not remove itself. The package never looks at what a file holds.
package cleanup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const maxPaths = 1 << 16

// Files is a server's list of paths. The server's mutex guards it.
type Files struct {
	TempDir string            // where the scratch directory should go
	OnTrack func(path string) // if set, it hears of each file or tree

	scratch string
	paths   map[string]bool // true for a whole tree
}

// Track adds a file, an empty directory or a whole tree.
func (f *Files) Track(path string, tree bool) error {
	if !filepath.IsAbs(path) || filepath.Clean(path) == "/" {
		return wire.Refuse(pmix.StatusBadParameter, "%q is not an absolute path below the root", path)
	}
	if wasTree, known := f.paths[path]; known && (wasTree || !tree) {
		return nil
	}
	if len(f.paths) >= maxPaths {
		return wire.Refuse(pmix.StatusOutOfResource, "at most %d paths may be registered for removal", maxPaths)
	}
	if f.paths == nil {
		f.paths = map[string]bool{}
	}
	f.paths[path] = tree
	if info, err := os.Lstat(path); f.OnTrack != nil && (tree || err != nil || !info.IsDir()) {
		f.OnTrack(path)
	}
	return nil
}

// ScratchDir makes the ranks' private directory on first use. It is empty if none can be made.
func (f *Files) ScratchDir() string {
	if f.scratch != "" {
		return f.scratch
	}
	for _, parent := range []string{f.TempDir, "/tmp", "/dev/shm"} {
		if !filepath.IsAbs(parent) {
			continue
		}
		if dir, err := os.MkdirTemp(parent, "gompi."); err == nil {
			f.scratch = dir
			_ = f.Track(dir, true)
			break
		}
	}
	return f.scratch
}

// RemoveAll removes what has been tracked.
func (f *Files) RemoveAll(log *steplog.Logger) {
	// A directory that is not a tree goes only if it is empty, which it may be on the second pass.
	for _, last := range []bool{false, true} {
		for path, tree := range f.paths {
			remove := os.Remove
			if tree {
				remove = os.RemoveAll
			}
			if err := remove(path); err == nil || errors.Is(err, fs.ErrNotExist) {
				delete(f.paths, path)
			} else if last {
				log.Printf(steplog.Debug, "cannot clean up: %v", err)
			}
		}
	}
	f.scratch = ""
}
