//go:build cgo

package binding

import (
	"context"
	"io/fs"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// A file is one that the program has open.
type file struct {
	errorTarget
	core     *core.FileHandle
	session  *mpiSession // of the communicator that opened it
	name     string      // as the program gave it
	amode    int
	view     *view
	position int           // of the individual pointer, in etypes
	split    *fileTransfer // a split collective that has begun

	errhandlerIsSet bool
	warned          bool // of a failed write
}

var (
	files handleTable[file]
	// nullFile has the handler of calls that have no open file, which new files inherit.
	nullFile file
)

func predefineFiles() {
	files.open(10, "file", errFile, "MPI_FILE_NULL")
	nullFile.errorTarget = errorTarget{files.null, errorsReturn}
}

// file returns an open file, to whose handler the call's errors then go.
func (c *Call) file(h Handle) *file {
	f := files.get(h)
	c.target = &f.errorTarget
	return f
}

// widened returns the whole of a file's handle, which in C is a pointer even where other handles are ints.
func widened(handle Ref) Ref {
	if !handle.isFortranHandle() {
		handle.width = 8
	}
	return handle
}

func hasMode(amode int, name string) bool { return amode&constant("MPI_MODE_"+name) != 0 }

// driverPrefixes choose a driver in other MPIs, for a file system that has ordinary paths too.
var driverPrefixes = []string{"ufs", "nfs", "lustre", "gpfs", "xfs", "panfs", "pvfs2", "beegfs", "daos", "ime", "quobyte"}

// pathOf drops a prefix such as "ufs:". Any other colon is a part of the name.
func pathOf(name string) string {
	prefix, path, found := strings.Cut(name, ":")
	if found && slices.Contains(driverPrefixes, strings.ToLower(prefix)) {
		return path
	}
	return name
}

// openFlag returns the flag of os.OpenFile for an access mode.
func openFlag(amode int) (flag int) {
	unknown := amode
	for name, bit := range map[string]int{
		"RDONLY": os.O_RDONLY, "WRONLY": os.O_WRONLY, "RDWR": os.O_RDWR, "CREATE": os.O_CREATE, "EXCL": os.O_EXCL,
		"APPEND": 0, "DELETE_ON_CLOSE": 0, "SEQUENTIAL": 0, "UNIQUE_OPEN": 0,
	} {
		if hasMode(amode, name) {
			flag |= bit
			unknown &^= constant("MPI_MODE_" + name)
		}
	}
	access := amode & (constant("MPI_MODE_RDONLY") | constant("MPI_MODE_WRONLY") | constant("MPI_MODE_RDWR"))
	switch {
	case unknown != 0:
		raise(errAmode, "amode has the bits %#x, which are no mode of a file", uint32(unknown))
	case bits.OnesCount(uint(access)) != 1:
		raise(errAmode, "amode must have exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR")
	case hasMode(amode, "RDONLY") && flag&(os.O_CREATE|os.O_EXCL) != 0:
		raise(errAmode, "MPI_MODE_RDONLY cannot go with MPI_MODE_CREATE or MPI_MODE_EXCL")
	case hasMode(amode, "RDWR") && hasMode(amode, "SEQUENTIAL"):
		raise(errAmode, "MPI_MODE_RDWR cannot go with MPI_MODE_SEQUENTIAL")
	}
	return flag
}

// numberHint returns a hint that is a number in the given base, or else the fallback.
func numberHint(hints Handle, key string, base, fallback int) int {
	n, err := strconv.ParseUint(hint(hints, key), base, 63)
	if err != nil {
		return fallback
	}
	return int(n)
}

// FileOpen is MPI_File_open.
func (c *Call) FileOpen(comm *Comm, name string, amode int, hints Handle, handle Ref) {
	handle = widened(handle)
	handle.setHandle(files.null)
	comm.checkIntra()
	mode := core.FileMode{
		DeleteOnClose: hasMode(amode, "DELETE_ON_CLOSE"), Append: hasMode(amode, "APPEND"), Unique: hasMode(amode, "UNIQUE_OPEN"), Given: amode,
	}
	mistake := c.mistakeIn(func() {
		mode.Flag = openFlag(amode)
		mode.Perm = fs.FileMode(numberHint(hints, "file_perm", 8, 0o666)).Perm()
		mode.Stripe = stripeHint(hints)
	})
	c.beginCollective()
	f := &file{session: comm.session, name: name, amode: amode, view: byteView(), errhandlerIsSet: nullFile.errhandlerIsSet}
	var start int64
	var err error
	unlocked(func() { f.core, start, err = comm.core.OpenFileHandle(forever, c.name, pathOf(name), mode, mistake) })
	c.checkFile(comm.core, err)
	f.position = int(start)
	f.errhandler = nullFile.errhandler
	f.handle = files.add(f)
	handle.setHandle(f.handle)
}

func stripeHint(hints Handle) int { return numberHint(hints, "cb_buffer_size", 10, 0) }

// FileClose is MPI_File_close.
func (c *Call) FileClose(handle Ref) {
	handle = widened(handle)
	f := c.file(handle.handle())
	files.free(handle)
	f.handle = files.null
	c.flushFile(f, f.core.Close)
}

// flushFile runs a collective that finds out whether the writes have reached storage.
func (c *Call) flushFile(f *file, flush func(context.Context, string) error) {
	var err error
	unlocked(func() { err = flush(forever, c.name) })
	f.warnOfLostData(c.name, true, err)
	c.checkFile(f.core.Comm(), err)
}

// closeFiles closes those that the program has left open. It does so all at once, since ranks may number them differently.
func (c *Call) closeFiles() {
	open := slices.DeleteFunc(slices.Clone(files.slots), func(f *file) bool { return f == nil })
	errs := make([]error, len(open))
	unlocked(func() {
		var closing sync.WaitGroup
		for i, f := range open {
			closing.Go(func() { errs[i] = f.core.Close(forever, c.name) })
		}
		closing.Wait()
	})
	for i, f := range open {
		files.remove(f.handle)
		f.errhandlerIsSet = false // no handler hears of this
		f.warnOfLostData(c.name, true, errs[i])
	}
}

// FileDelete is MPI_File_delete.
func (c *Call) FileDelete(name string, hints Handle) {
	checkHints(hints)
	var err error
	unlocked(func() { err = core.DeleteFile(pathOf(name)) })
	c.checkFile(nil, err)
}

// checkNewSize is the check of a call that changes a file's size.
func (f *file) checkNewSize(size int) {
	f.checkAccess(true)
	if size < 0 {
		raise(errArg, "size is %d; it must not be negative", size)
	}
}

// FileSetSize is MPI_File_set_size.
func (c *Call) FileSetSize(h Handle, size int) {
	f := c.file(h)
	mistake := c.mistakeIn(func() { f.checkNewSize(size) })
	c.onFile(f, func() error { return f.core.Truncate(forever, c.name, int64(size), mistake) })
}

// FilePreallocate is MPI_File_preallocate.
func (c *Call) FilePreallocate(h Handle, size int) {
	f := c.file(h)
	mistake := c.mistakeIn(func() { f.checkNewSize(size) })
	c.onFile(f, func() error { return f.core.Preallocate(forever, c.name, int64(size), mistake) })
}

// FileGetSize is MPI_File_get_size.
func (c *Call) FileGetSize(h Handle, size Ref) {
	f := c.file(h)
	size.set(c.askFile(f, f.core.Size))
}

// FileSync is MPI_File_sync.
func (c *Call) FileSync(h Handle) {
	f := c.file(h)
	c.flushFile(f, f.core.Sync)
}

// FileGetGroup is MPI_File_get_group.
func (c *Call) FileGetGroup(h Handle, group Ref) {
	f := c.file(h)
	handOutGroup(group, f.session.own(f.core.Comm().Group()))
}

// FileGetAmode is MPI_File_get_amode.
func (c *Call) FileGetAmode(h Handle, amode Ref) { amode.set(c.file(h).amode) }

// FileSetInfo is MPI_File_set_info.
func (c *Call) FileSetInfo(h Handle, hints Handle) {
	f := c.file(h)
	var stripe int
	mistake := c.mistakeIn(func() { stripe = stripeHint(hints) })
	c.onFile(f, func() error { return f.core.SetStripe(forever, c.name, stripe, mistake) })
}

// FileGetInfo is MPI_File_get_info, which gives the hints in use.
func (c *Call) FileGetInfo(h Handle, hints Ref) {
	f := c.file(h)
	stripe, aggregators := f.core.Buffering()
	used := []infoEntry{{"cb_buffer_size", strconv.Itoa(stripe)}, {"cb_nodes", strconv.Itoa(aggregators)}}
	if len(f.name) < constant("MPI_MAX_INFO_VAL") {
		used = append(used, infoEntry{"filename", f.name})
	}
	handOutInfo(hints, append(used, memoryKinds)...)
}

// FileSetAtomicity is MPI_File_set_atomicity.
func (c *Call) FileSetAtomicity(h Handle, on bool) {
	f := c.file(h)
	c.onFile(f, func() error { return f.core.SetAtomic(forever, c.name, on) })
}

// FileGetAtomicity is MPI_File_get_atomicity.
func (c *Call) FileGetAtomicity(h Handle, flag Ref) { flag.setBool(c.file(h).core.Atomic()) }
