//go:build cgo

package binding

// This file has the functions that read and write, which differ only in their kind and in how they complete.

// FileReadAt is MPI_File_read_at.
func (c *Call) FileReadAt(h Handle, offset int, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, reads, offset, items{buf, count, datatype}), status)
}

// FileIreadAt is MPI_File_iread_at.
func (c *Call) FileIreadAt(h Handle, offset int, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, reads, offset, items{buf, count, datatype}, request)
}

// FileWriteAt is MPI_File_write_at.
func (c *Call) FileWriteAt(h Handle, offset int, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, writes, offset, items{buf, count, datatype}), status)
}

// FileIwriteAt is MPI_File_iwrite_at.
func (c *Call) FileIwriteAt(h Handle, offset int, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, writes, offset, items{buf, count, datatype}, request)
}

// FileReadAtAll is MPI_File_read_at_all.
func (c *Call) FileReadAtAll(h Handle, offset int, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, reads|collectively, offset, items{buf, count, datatype}), status)
}

// FileIreadAtAll is MPI_File_iread_at_all.
func (c *Call) FileIreadAtAll(h Handle, offset int, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, reads|collectively, offset, items{buf, count, datatype}, request)
}

// FileReadAtAllBegin is MPI_File_read_at_all_begin.
func (c *Call) FileReadAtAllBegin(h Handle, offset int, buf Address, count int, datatype Handle) {
	c.beginTransfer(c.transfer(h, reads|collectively|splitCollectively, offset, items{buf, count, datatype}))
}

// FileReadAtAllEnd is MPI_File_read_at_all_end.
func (c *Call) FileReadAtAllEnd(h Handle, _ Address, status Status) {
	c.endTransfer(c.file(h), reads|collectively, status)
}

// FileWriteAtAll is MPI_File_write_at_all.
func (c *Call) FileWriteAtAll(h Handle, offset int, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, writes|collectively, offset, items{buf, count, datatype}), status)
}

// FileIwriteAtAll is MPI_File_iwrite_at_all.
func (c *Call) FileIwriteAtAll(h Handle, offset int, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, writes|collectively, offset, items{buf, count, datatype}, request)
}

// FileWriteAtAllBegin is MPI_File_write_at_all_begin.
func (c *Call) FileWriteAtAllBegin(h Handle, offset int, buf Address, count int, datatype Handle) {
	c.beginTransfer(c.transfer(h, writes|collectively|splitCollectively, offset, items{buf, count, datatype}))
}

// FileWriteAtAllEnd is MPI_File_write_at_all_end.
func (c *Call) FileWriteAtAllEnd(h Handle, _ Address, status Status) {
	c.endTransfer(c.file(h), writes|collectively, status)
}

// FileRead is MPI_File_read.
func (c *Call) FileRead(h Handle, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, reads|individualPointer, 0, items{buf, count, datatype}), status)
}

// FileIread is MPI_File_iread.
func (c *Call) FileIread(h Handle, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, reads|individualPointer, 0, items{buf, count, datatype}, request)
}

// FileWrite is MPI_File_write.
func (c *Call) FileWrite(h Handle, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, writes|individualPointer, 0, items{buf, count, datatype}), status)
}

// FileIwrite is MPI_File_iwrite.
func (c *Call) FileIwrite(h Handle, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, writes|individualPointer, 0, items{buf, count, datatype}, request)
}

// FileReadAll is MPI_File_read_all.
func (c *Call) FileReadAll(h Handle, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, reads|individualPointer|collectively, 0, items{buf, count, datatype}), status)
}

// FileIreadAll is MPI_File_iread_all.
func (c *Call) FileIreadAll(h Handle, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, reads|individualPointer|collectively, 0, items{buf, count, datatype}, request)
}

// FileReadAllBegin is MPI_File_read_all_begin.
func (c *Call) FileReadAllBegin(h Handle, buf Address, count int, datatype Handle) {
	c.beginTransfer(c.transfer(h, reads|individualPointer|collectively|splitCollectively, 0, items{buf, count, datatype}))
}

// FileReadAllEnd is MPI_File_read_all_end.
func (c *Call) FileReadAllEnd(h Handle, _ Address, status Status) {
	c.endTransfer(c.file(h), reads|individualPointer|collectively, status)
}

// FileWriteAll is MPI_File_write_all.
func (c *Call) FileWriteAll(h Handle, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, writes|individualPointer|collectively, 0, items{buf, count, datatype}), status)
}

// FileIwriteAll is MPI_File_iwrite_all.
func (c *Call) FileIwriteAll(h Handle, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, writes|individualPointer|collectively, 0, items{buf, count, datatype}, request)
}

// FileWriteAllBegin is MPI_File_write_all_begin.
func (c *Call) FileWriteAllBegin(h Handle, buf Address, count int, datatype Handle) {
	c.beginTransfer(c.transfer(h, writes|individualPointer|collectively|splitCollectively, 0, items{buf, count, datatype}))
}

// FileWriteAllEnd is MPI_File_write_all_end.
func (c *Call) FileWriteAllEnd(h Handle, _ Address, status Status) {
	c.endTransfer(c.file(h), writes|individualPointer|collectively, status)
}

// FileReadShared is MPI_File_read_shared.
func (c *Call) FileReadShared(h Handle, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, reads|sharedPointer, 0, items{buf, count, datatype}), status)
}

// FileIreadShared is MPI_File_iread_shared.
func (c *Call) FileIreadShared(h Handle, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, reads|sharedPointer, 0, items{buf, count, datatype}, request)
}

// FileWriteShared is MPI_File_write_shared.
func (c *Call) FileWriteShared(h Handle, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, writes|sharedPointer, 0, items{buf, count, datatype}), status)
}

// FileIwriteShared is MPI_File_iwrite_shared.
func (c *Call) FileIwriteShared(h Handle, buf Address, count int, datatype Handle, request Ref) {
	c.startTransfer(h, writes|sharedPointer, 0, items{buf, count, datatype}, request)
}

// FileReadOrdered is MPI_File_read_ordered.
func (c *Call) FileReadOrdered(h Handle, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, reads|sharedPointer|collectively, 0, items{buf, count, datatype}), status)
}

// FileReadOrderedBegin is MPI_File_read_ordered_begin.
func (c *Call) FileReadOrderedBegin(h Handle, buf Address, count int, datatype Handle) {
	c.beginTransfer(c.transfer(h, reads|sharedPointer|collectively|splitCollectively, 0, items{buf, count, datatype}))
}

// FileReadOrderedEnd is MPI_File_read_ordered_end.
func (c *Call) FileReadOrderedEnd(h Handle, _ Address, status Status) {
	c.endTransfer(c.file(h), reads|sharedPointer|collectively, status)
}

// FileWriteOrdered is MPI_File_write_ordered.
func (c *Call) FileWriteOrdered(h Handle, buf Address, count int, datatype Handle, status Status) {
	c.performTransfer(c.transfer(h, writes|sharedPointer|collectively, 0, items{buf, count, datatype}), status)
}

// FileWriteOrderedBegin is MPI_File_write_ordered_begin.
func (c *Call) FileWriteOrderedBegin(h Handle, buf Address, count int, datatype Handle) {
	c.beginTransfer(c.transfer(h, writes|sharedPointer|collectively|splitCollectively, 0, items{buf, count, datatype}))
}

// FileWriteOrderedEnd is MPI_File_write_ordered_end.
func (c *Call) FileWriteOrderedEnd(h Handle, _ Address, status Status) {
	c.endTransfer(c.file(h), writes|sharedPointer|collectively, status)
}
