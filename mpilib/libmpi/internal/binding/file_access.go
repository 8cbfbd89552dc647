//go:build cgo

package binding

// This file has the functions that read and write. Those of one signature share a method, and the table gives each its kind.

// FileAccess is MPI_File_read, and the other blocking calls that use a file pointer.
func (c *Call) FileAccess(kind accessKind, h Handle, buf Address, count int, datatype Handle, status Status) {
	c.FileAccessAt(kind, h, 0, buf, count, datatype, status)
}

// FileAccessAt is MPI_File_read_at, and the other blocking calls that take an offset.
func (c *Call) FileAccessAt(kind accessKind, h Handle, offset int, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, kind, offset, items{buf, count, datatype}), status)
}

// FileStartAccess is the nonblocking form of FileAccess, such as MPI_File_iread.
func (c *Call) FileStartAccess(kind accessKind, h Handle, buf Address, count int, datatype Handle, request Ref) {
	c.FileStartAccessAt(kind, h, 0, buf, count, datatype, request)
}

// FileStartAccessAt is that of FileAccessAt.
func (c *Call) FileStartAccessAt(kind accessKind, h Handle, offset int, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, kind, offset, items{buf, count, datatype}, request)
}

// FileBeginAccess begins the split form of FileAccess, as MPI_File_read_all_begin does.
func (c *Call) FileBeginAccess(kind accessKind, h Handle, buf Address, count int, datatype Handle) {
	c.FileBeginAccessAt(kind, h, 0, buf, count, datatype)
}

// FileBeginAccessAt begins that of FileAccessAt.
func (c *Call) FileBeginAccessAt(kind accessKind, h Handle, offset int, buf Address, count int, datatype Handle) {
	c.beginTransfer(c.transfer(h, kind, offset, items{buf, count, datatype}))
}

// FileEndAccess ends either, as MPI_File_read_all_end does.
func (c *Call) FileEndAccess(kind accessKind, h Handle, _ Address, status Status) {
	c.endTransfer(c.file(h), kind, status)
}
