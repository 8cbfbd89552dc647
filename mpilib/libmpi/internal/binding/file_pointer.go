//go:build cgo

package binding

import "github.com/gompi-hpc/gompi/mpilib/internal/mpierr"

func (f *file) checkNotSequential() {
	if hasMode(f.amode, "SEQUENTIAL") {
		raise(errUnsupported, "%s has MPI_MODE_SEQUENTIAL, so it can only be read or written through the shared pointer", f.name)
	}
}

// seeker checks a seek, and returns what makes a pointer's new position of its present one. That touches no state.
func (f *file) seeker(offset, whence int) func(current int64) (int64, error) {
	f.checkNotSequential()
	fromStart, fromEnd := whence == constant("MPI_SEEK_SET"), whence == constant("MPI_SEEK_END")
	if !fromStart && !fromEnd && whence != constant("MPI_SEEK_CUR") {
		raise(errArg, "whence is %d; it must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence)
	}
	v := f.view
	return func(origin int64) (int64, error) {
		if fromStart {
			origin = 0
		}
		if fromEnd {
			size, err := f.core.Size()
			if err != nil {
				return 0, err
			}
			origin = int64(v.end(int(size)))
		}
		if origin+int64(offset) < 0 {
			return 0, &failure{errArg.code(), mpierr.Invalid("offset %d from position %d is outside the view", offset, origin)}
		}
		return origin + int64(offset), nil
	}
}

// FileSeek is MPI_File_seek.
func (c *Call) FileSeek(h Handle, offset, whence int) {
	f := c.file(h)
	seek, current := f.seeker(offset, whence), int64(f.position)
	f.position = c.askFile(f, func() (int64, error) { return seek(current) })
}

// FileSeekShared is MPI_File_seek_shared.
func (c *Call) FileSeekShared(h Handle, offset, whence int) {
	f := c.file(h)
	var seek func(int64) (int64, error)
	mistake := c.mistakeIn(func() { seek = f.seeker(offset, whence) })
	c.askFile(f, func() (int64, error) { return f.core.SeekShared(forever, c.name, []int{offset, whence}, seek, mistake) })
}

// FileGetPosition is MPI_File_get_position.
func (c *Call) FileGetPosition(h Handle, offset Ref) {
	f := c.file(h)
	f.checkNotSequential()
	offset.set(f.position)
}

// FileGetPositionShared is MPI_File_get_position_shared.
func (c *Call) FileGetPositionShared(h Handle, offset Ref) { offset.set(c.advanceShared(c.file(h), 0)) }

// advanceShared moves the shared pointer, and returns where it was.
func (c *Call) advanceShared(f *file, etypes int) int {
	return c.askFile(f, func() (int64, error) { return f.core.AdvanceShared(forever, c.name, int64(etypes)) })
}
