package unwind

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Files caches what has been read of ELF files, by device and inode, across processes.
// Neither it nor its processes are safe for concurrent use.
type Files struct {
	objects    map[objectKey]*object
	cacheBytes int
	silent     map[uint64]bool // the devices that have not answered in time
}

// objectKey includes the path because the layers of an overlayfs may repeat an inode number.
type objectKey struct {
	id   fileID
	path string
}

// NewFiles returns an empty cache.
func NewFiles() *Files {
	return &Files{objects: map[objectKey]*object{}, silent: map[uint64]bool{}}
}

// Close closes every file and empties the cache.
func (f *Files) Close() {
	for _, o := range f.objects {
		o.close()
	}
	clear(f.objects)
	f.cacheBytes = 0
}

// trim keeps the cache within its limits.
func (f *Files) trim() {
	if len(f.objects) >= maxOpenObjects || f.cacheBytes > maxCacheBytes {
		f.Close()
	}
}

// open returns the object of a mapping, or nil. The first of the paths that leads to the mapped file is read.
func (f *Files) open(m mapping, paths []string) *object {
	key := objectKey{id: m.id, path: m.path}
	o := f.objects[key]
	if o != nil && !o.rewritten() {
		return o
	}
	if o != nil {
		o.close()
		delete(f.objects, key)
	}
	image, err := f.openInTime(m, paths)
	if err != nil {
		return nil
	}
	o = newObject(image, &f.cacheBytes)
	o.charge(o.headerBytes())
	f.objects[key] = o
	return o
}

func openMapped(m mapping, paths []string) (*image, error) {
	if m.path == vdsoPath {
		return openVDSO()
	}
	for _, path := range paths {
		file, err := openRegular(path)
		if err != nil {
			continue
		}
		if hasID(file, m.id) {
			return fileImage(file)
		}
		file.Close()
	}
	return nil, os.ErrNotExist
}

// openRegular opens only a regular file, since to open a FIFO may block and to open a device may act on it.
func openRegular(path string) (*os.File, error) {
	handle, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	// O_NONBLOCK refuses to wait for a lease.
	return os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", handle.Fd()), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// hasID reports whether a mapping of the file would have the given identity.
func hasID(file *os.File, id fileID) bool {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	if err != nil {
		return false
	}
	if id == (fileID{device: stat.Dev, inode: stat.Ino}) {
		return true
	}
	// Where stat and maps disagree, a mapping of our own shows what maps calls this file.
	page, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_NONE, unix.MAP_PRIVATE)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Munmap(page) }()
	address := uint64(uintptr(unsafe.Pointer(&page[0])))
	own, _ := readMaps("/proc/self/maps", func(permissions []byte) bool { return string(permissions) == "---p" })
	return slices.ContainsFunc(own, func(m mapping) bool { return m.start == address && m.id == id })
}

// openVDSO reads this process's vDSO, which is the same as that of every 64-bit process on the node.
func openVDSO() (*image, error) {
	own, err := readMaps("/proc/self/maps", executable)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(own, func(m mapping) bool { return m.path == vdsoPath })
	if i < 0 {
		return nil, errors.New("no vDSO is mapped")
	}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	data := make([]byte, own[i].end-own[i].start)
	_, err = memory.ReadAt(data, int64(own[i].start))
	if err != nil {
		return nil, err
	}
	return newImage(bytes.NewReader(data))
}
