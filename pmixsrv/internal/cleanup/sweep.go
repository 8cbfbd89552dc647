package cleanup

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// segments match shared memory whose name may not reach the server if a rank is killed as it starts.
// MPICH never tells the names, and Open MPI's request to remove one may still be on its way.
var segments = []string{"/dev/shm/mpich*_shar_tmp*", "/dev/shm/vader_segment.*", "/dev/shm/sm_segment.*"}

// Sweep removes what a step left behind when its server was killed: the paths that the server
// had tracked, and abandoned shared memory.
func Sweep(paths []string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	SweepSegments()
	return err
}

// SweepSegments removes the abandoned shared memory of MPICH and Open MPI.
func SweepSegments() {
	for _, pattern := range segments {
		removeAbandoned(pattern)
	}
}

// removeAbandoned removes the matching files that this user owns and that no process has open or
// mapped, which is when the kernel grants a write lease. Another job's live files are thus safe.
func removeAbandoned(pattern string) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && int(stat.Uid) == os.Geteuid() {
			if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK); err == nil {
				_ = os.Remove(path)
			}
		}
		_ = unix.Close(fd)
	}
}
