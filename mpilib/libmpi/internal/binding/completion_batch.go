//go:build cgo

package binding

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

// A batch is the pending requests of one MPI_Waitall. Its call keeps the memory for the next.
type batch struct {
	handles    []Handle // all, with alreadySent for a null one
	requests   []*request
	operations []core.Request
	statuses   []core.Status
}

// isPlain reports whether r is pending on core alone, and its end takes no work but freeing it.
func (r *request) isPlain() bool {
	return r.state == pending && r.operation.Comm() != nil && r.restart == nil && r.finish == nil && r.generalised == nil
}

// waitallPlain is MPI_Waitall for the usual list, of plain requests that succeed. It takes the engine's lock
// once. If it returns false it has reported nothing, and the requests that it has waited for are complete.
func (c *Call) waitallPlain(count int, handles Array, statuses Status) bool {
	b := &c.batch
	if count == 0 || !b.collect(count, handles.at(0)) {
		return false
	}
	succeeded := 0
	if len(b.operations) > 0 {
		unlocked(func() { succeeded = core.WaitUntilFailure(c.name, b.operations, b.statuses) })
	}
	if succeeded < len(b.requests) {
		for i, r := range b.requests[:succeeded] {
			r.completed(b.statuses[i], nil)
		}
		return false
	}
	b.report(handles.at(0), statuses)
	return true
}

// collect fills b from the handles that begin at first, and reports whether every request is plain, null or already sent.
func (b *batch) collect(count int, first Ref) bool {
	b.handles, b.requests, b.operations = b.handles[:0], b.requests[:0], b.operations[:0]
	null := requests.null.in(first.isFortranHandle()) // the only request that Fortran may know by another number
	for i := range count {
		h := Handle(first.at.plus(i * first.width).load(first.width))
		if h == alreadySent || int(h) == null {
			b.handles = append(b.handles, alreadySent)
			continue
		}
		r := requests.made(h)
		if r == nil || !r.isPlain() {
			return false
		}
		b.handles = append(b.handles, h)
		b.requests = append(b.requests, r)
		b.operations = append(b.operations, r.operation)
	}
	if len(b.statuses) < len(b.requests) {
		b.statuses = make([]core.Status, cap(b.requests))
	}
	return true
}

// report gives the program the statuses, and frees the requests.
func (b *batch) report(first Ref, statuses Status) {
	null := requests.null.in(first.isFortranHandle())
	next := 0
	for i, h := range b.handles {
		outcome := &noMessage
		if h != alreadySent {
			r := b.requests[next]
			if r.receives {
				outcome = &b.statuses[next]
			}
			next++
			requests.remove(h)
			r.recycle()
		}
		first.at.plus(i*first.width).store(first.width, null)
		if statuses != 0 {
			statuses.at(i).set(*outcome, false)
			statuses.at(i).setError(0)
		}
	}
}
