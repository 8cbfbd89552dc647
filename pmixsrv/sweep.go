package pmixsrv

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// mpichScratch matches segments that MPICH unlinks once its ranks have mapped them. Their random
// names never reach the server, so they stay if a rank is killed in between.
const mpichScratch = "/dev/shm/mpich*_shar_tmp*"

// Sweep removes what a step left behind when its server was killed: the paths that the server
// gave to TrackFile, and MPICH's abandoned shared memory.
func Sweep(paths []string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	removeAbandoned(mpichScratch)
	return err
}

// sweepAfterMPICH needs the server's mutex, and the ranks to be gone.
func (s *Server) sweepAfterMPICH() {
	unfinished := func(p *proc) bool { return p.phase == wire.RankState_RUNNING && strings.HasPrefix(p.library, "MPICH") }
	if slices.ContainsFunc(s.procs, unfinished) {
		removeAbandoned(mpichScratch)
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
