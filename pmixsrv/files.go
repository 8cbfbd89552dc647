package pmixsrv

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gompi-hpc/gompi/internal/envlist"
	"github.com/gompi-hpc/gompi/internal/pmix"
)

const maxCleanups = 1 << 16

// files are what a step must not leave behind. The server runs as the job's user,
// so a rank can have it remove nothing that the rank could not remove itself.
type files struct {
	scratch string
	paths   map[string]bool // true for a whole tree
}

func (s *Server) trackFile(path string, tree bool) error {
	f := &s.files
	if !filepath.IsAbs(path) || filepath.Clean(path) == "/" {
		return refuse(pmix.StatusBadParameter, "%q is not an absolute path below the root", path)
	}
	if wasTree, known := f.paths[path]; known && (wasTree || !tree) {
		return nil
	}
	if len(f.paths) >= maxCleanups {
		return refuse(pmix.StatusOutOfResource, "at most %d paths may be registered for removal", maxCleanups)
	}
	if f.paths == nil {
		f.paths = map[string]bool{}
	}
	f.paths[path] = tree
	if info, err := os.Lstat(path); s.cfg.TrackFile != nil && (tree || err != nil || !info.IsDir()) {
		s.cfg.TrackFile(path)
	}
	return nil
}

// scratchDir makes the ranks' private directory on first use. It is empty if none can be made.
func (s *Server) scratchDir() string {
	if s.files.scratch != "" {
		return s.files.scratch
	}
	wanted := envlist.Get(s.cfg.Environ, "TMPDIR")
	for _, parent := range []string{wanted, "/tmp", "/dev/shm"} {
		if !filepath.IsAbs(parent) {
			continue
		}
		if dir, err := os.MkdirTemp(parent, "gompi."); err == nil {
			s.files.scratch = dir
			_ = s.trackFile(dir, true)
			break
		}
	}
	return s.files.scratch
}

// registerCleanup serves the part of job control that libraries use.
func (s *Server) registerCleanup(infos pmix.Infos) error {
	var err error = pmix.StatusUnsupported
	for _, info := range infos {
		if info.Key != pmix.KeyCleanupFile && info.Key != pmix.KeyCleanupDir {
			continue
		}
		list, _ := pmix.AsString(info.Value)
		tree := info.Key == pmix.KeyCleanupDir && infos.Flag(keyCleanupRecursive)
		for path := range strings.SplitSeq(list, ",") {
			if err = s.trackFile(path, tree); err != nil {
				return err
			}
		}
	}
	return err
}

func (f *files) removeAll(log *logger) {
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
				log.printf(debug, "cannot clean up: %v", err)
			}
		}
	}
	f.scratch = ""
}
