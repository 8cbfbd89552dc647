package shm

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
)

// region is memory that other ranks can see: a mapped memfd, or for ranks in
// one process a piece of the heap.
type region struct {
	bytes  []byte
	fd     int // -1 unless this process can pass the region on
	mapped bool
}

func heapRegion(size int) *region { return &region{bytes: cache.Alloc(size), fd: -1} }

// newRegion makes zeroed memory that has no name in any file system, and whose
// size is sealed so that no peer can make an access to it fault.
func newRegion(size int) (*region, error) {
	fd, err := unix.MemfdCreate("gompi", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	err = os.NewSyscallError("ftruncate", unix.Ftruncate(fd, int64(max(size, 1))))
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	var r *region
	if err == nil {
		r, err = mapRegion(fd, size)
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	r.fd = fd
	return r, nil
}

// mapRegion maps the first size bytes of fd, which the caller still owns.
func mapRegion(fd, size int) (*region, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	if size < 0 || st.Size < int64(size) {
		return nil, fmt.Errorf("shared memory of %d bytes where %d were announced", st.Size, size)
	}
	memory, err := unix.Mmap(fd, 0, max(size, 1), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return &region{bytes: memory[:size], fd: -1, mapped: true}, nil
}

// populate faults in the pages that hold a range of bytes, if the kernel can.
func (r *region) populate(from, to int) {
	if r.mapped {
		pages := r.bytes[from&^(os.Getpagesize()-1) : to]
		_ = goruntime.Madvise(pages, unix.MADV_POPULATE_WRITE)
	}
}

func (r *region) close() error {
	var err error
	if r.mapped {
		err = unix.Munmap(r.bytes[:cap(r.bytes)])
	}
	if r.fd >= 0 {
		err = errors.Join(err, unix.Close(r.fd))
	}
	*r = region{fd: -1}
	return err
}
