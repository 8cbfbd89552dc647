//go:build cgo

package binding

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// An accessKind tells the functions that read and write apart. Without a pointer, the offset is explicit.
type accessKind uint8

const (
	reads accessKind = 1 << iota
	writes
	individualPointer
	sharedPointer
	collectively
	splitCollectively // which comes with collectively
	withRequest       // which goes to Call.started
)

// A fileTransfer is a read or write on its way to core. Its Buffer is the program's, or else a converted copy.
type fileTransfer struct {
	core.FileTransfer
	call       string
	file       *file
	view       *view
	kind       accessKind
	conversion *conversion // nil unless the datarep needs one
	bytes      int         // the result, in the program's memory
}

// items are the three arguments that make a buffer.
type items struct {
	base     Address
	count    int
	datatype Handle
}

// transfer checks a call, and takes its place in the file. It leaves a mistake to the step that ends it.
func (c *Call) transfer(h Handle, kind accessKind, offset int, data items) *fileTransfer {
	f := c.file(h)
	t := &fileTransfer{call: c.name, file: f, view: f.view, kind: kind}
	t.Write, t.Collective = kind&writes != 0, kind&collectively != 0
	t.Mistake = c.mistakeIn(func() {
		if kind&withRequest != 0 {
			c.clearRequest()
		}
		c.checkSections()
		t.describe(data)
	})
	if t.Mistake == nil || t.Collective {
		t.Mistake = c.mistakeIn(func() { t.view.place(&t.FileTransfer, t.advance(c, offset)) })
	}
	return t
}

func (c *Call) clearRequest() {
	if c.started.at.isNull() {
		raiseNull("request")
	}
	c.started.setHandle(requests.null)
}

func (f *file) checkAccess(write bool) {
	switch {
	case write && hasMode(f.amode, "RDONLY"):
		raise(errReadOnly, "%s was opened with MPI_MODE_RDONLY", f.name)
	case !write && hasMode(f.amode, "WRONLY"):
		raise(errAccess, "%s was opened with MPI_MODE_WRONLY", f.name)
	}
}

// describe sets the buffer.
func (t *fileTransfer) describe(data items) {
	f, v := t.file, t.view
	f.checkAccess(t.Write)
	if t.kind&sharedPointer == 0 {
		f.checkNotSequential()
	}
	if t.kind&splitCollectively != 0 && f.split != nil {
		raise(errIO, "%s has not been ended; a file can have one split collective at a time", f.split.call)
	}
	t.Buffer = bufferOf(data.base, data.count, data.datatype)
	if t.Buffer.Size() > 0 && v.datarep.converts(t.Write) {
		t.conversion = v.datarep.newConversion(data)
		t.Buffer = datatype.Buffer{Bytes: newBytes(t.conversion.size())}
	}
	if t.Buffer.Size()%v.etypeSize != 0 {
		raise(errType, "the buffer has %d bytes, which is no whole number of the view's etypes of %d", t.Buffer.Size(), v.etypeSize)
	}
	v.checkReach(0, t.Buffer.Size())
	if t.conversion != nil && t.Write {
		t.conversion.encode(t.Buffer.Bytes)
	}
}

// advance moves the call's pointer past the transfer, and returns the offset at which that starts.
func (t *fileTransfer) advance(c *Call, offset int) int {
	f, etypes := t.file, t.Buffer.Size()/t.view.etypeSize
	switch {
	case t.kind&sharedPointer != 0 && t.Collective:
		return c.askFile(f, func() (int64, error) { return f.core.AdvanceInOrder(forever, int64(etypes), t.Mistake) })
	case t.Mistake != nil:
		panic(t.Mistake)
	case t.kind&sharedPointer != 0:
		return c.advanceShared(f, etypes)
	case t.kind&individualPointer != 0:
		offset = f.position
		t.view.checkReach(offset, t.Buffer.Size())
		f.position += etypes
	}
	return offset
}

// finish converts what has been read, and counts it.
func (t *fileTransfer) finish() {
	t.bytes = t.Moved
	if t.conversion == nil {
		return
	}
	elements := t.conversion.elementsIn(t.Moved)
	t.bytes = t.conversion.datatype.bytesOf(elements)
	if !t.Write {
		t.conversion.decode(t.Buffer.Bytes, elements)
	}
}

func (t *fileTransfer) warnOfLostWrite(err error) {
	if t.Write {
		t.file.warnOfLostData(t.call, t.Collective, err)
	}
}

func (t *fileTransfer) status() core.Status {
	status := noMessage
	status.Bytes = t.bytes
	return status
}

// performTransfer carries out a blocking call.
func (c *Call) performTransfer(t *fileTransfer, status Status) {
	f, err := t.file, t.Mistake
	if err == nil || t.Collective {
		unlocked(func() { err = f.core.Transfer(forever, &t.FileTransfer) })
	}
	if t.Mistake == nil && t.kind&individualPointer != 0 {
		f.position -= t.Buffer.Size()/t.view.etypeSize - t.Moved/t.view.etypeSize // those that it has not reached
	}
	t.warnOfLostWrite(err)
	status.set(noMessage, false)
	c.checkFile(f.core.Comm(), err)
	t.finish()
	status.set(t.status(), false)
}

// startTransfer carries out a nonblocking call.
func (c *Call) startTransfer(h Handle, kind accessKind, offset int, data items, ref Ref) {
	c.started = ref
	t := c.transfer(h, kind|withRequest, offset, data)
	f := t.file
	var operation core.Request
	if t.Mistake == nil || t.Collective {
		operation = f.core.StartTransfer(&t.FileTransfer, func(err error) error { return fileFailure(err) })
	}
	t.warnOfLostWrite(t.Mistake)
	c.checkFile(f.core.Comm(), t.Mistake)

	r := handOut(ref, nil, operation)
	r.target = &f.errorTarget
	r.collective = t.Collective
	t.conversion.retain()
	r.finish = func(succeeded bool) {
		defer t.conversion.release()
		if !succeeded {
			t.warnOfLostWrite(r.err.Err)
			return
		}
		if err := raisedBy(t.finish); err != nil {
			r.err = session.Describe(t.call, core.NoRank, core.AnyTag, err)
		}
		r.status = t.status()
	}
}

// beginTransfer carries out the whole of a split collective, as the standard allows.
func (c *Call) beginTransfer(t *fileTransfer) {
	c.performTransfer(t, 0)
	t.Buffer = datatype.Buffer{}
	t.file.split = t
}

func (c *Call) endTransfer(f *file, kind accessKind, status Status) {
	t := f.split
	if t == nil {
		raise(errIO, "no split collective has begun on the file")
	}
	if t.kind&^splitCollectively != kind {
		raise(errIO, "the split collective that has begun is %s", t.call)
	}
	f.split = nil
	status.set(t.status(), false)
}
