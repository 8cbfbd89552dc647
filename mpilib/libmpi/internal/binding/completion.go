//go:build cgo

package binding

import (
	"cmp"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// Wait is MPI_Wait.
func (c *Call) Wait(ref Ref, status Status) {
	r := activeRequest(ref.handle())
	if r == nil {
		status.setEmpty()
		return
	}
	r.wait(c.name)
	checkRequest(c.report(ref, r, status))
}

// Test is MPI_Test.
func (c *Call) Test(ref, flag Ref, status Status) {
	done := c.isComplete(activeRequest(ref.handle()))
	flag.setBool(done)
	if done {
		c.Wait(ref, status)
	}
}

// RequestGetStatus is MPI_Request_get_status.
func (c *Call) RequestGetStatus(handle Handle, flag Ref, status Status) {
	r := activeRequest(handle)
	done := c.isComplete(r)
	flag.setBool(done)
	if r == nil {
		status.setEmpty()
	} else if done {
		checkRequest(c.describe(r, status))
	}
}

func (c *Call) isComplete(r *request) bool {
	if r == nil {
		return true
	}
	r.progress()
	return r.reportable(c.name)
}

// A requestList is an array of the program's requests.
type requestList struct {
	handles Array
	count   int
	kept    bool // the call only asks, and frees none
}

// listOf checks every handle, so that a bad one is found before any request is consumed.
func listOf(count int, handles Array) (list requestList, anyActive bool) {
	checkCount(count)
	list = requestList{handles: handles, count: count}
	for i := range count {
		anyActive = list.active(i) != nil || anyActive
	}
	return list, anyActive
}

func (l requestList) active(i int) *request { return activeRequest(l.handles.at(i).handle()) }

// progress moves messages once, unless every request can be reported.
func (l requestList) progress(op string) {
	for i := range l.count {
		if r := l.active(i); r != nil && !r.reportable(op) {
			r.progress()
			return
		}
	}
}

// reportable returns the indices of the complete requests, up to limit.
func (l requestList) reportable(op string, limit int) []int {
	var indices []int
	for i := 0; i < l.count && len(indices) < limit; i++ {
		if r := l.active(i); r != nil && r.reportable(op) {
			indices = append(indices, i)
		}
	}
	return indices
}

// awaitSome is reportable that waits for at least one. If none can ever complete, it returns one that has failed.
func (l requestList) awaitSome(op string, limit int) []int {
	for {
		if indices := l.reportable(op, limit); indices != nil {
			return indices
		}
		operations := make([]core.Request, l.count)
		failed, ended := 0, -1
		for i := range operations {
			if r := l.active(i); r != nil {
				operations[i] = r.operation
				failed = i
			}
		}
		var status core.Status
		var errs []*core.Error
		unlocked(func() {
			errs = core.WaitSome(forever, op, operations, 1, func(i int, s core.Status) { ended, status = i, s })
		})
		if ended < 0 {
			return []int{failed}
		}
		var err *core.Error
		if len(errs) > 0 {
			err = errs[0]
		}
		l.active(ended).completed(status, err)
	}
}

// Waitany is MPI_Waitany.
func (c *Call) Waitany(count int, handles Array, index Ref, status Status) {
	list, anyActive := listOf(count, handles)
	if !anyActive {
		index.set(abi.undefined)
		status.setEmpty()
		return
	}
	i := list.awaitSome(c.name, 1)[0]
	index.set(c.firstIndex() + i)
	c.Wait(handles.at(i), status)
}

// Testany is MPI_Testany.
func (c *Call) Testany(count int, handles Array, index, flag Ref, status Status) {
	if i, found := c.findAny(count, handles, index, flag, status); found {
		c.Wait(handles.at(i), status)
	}
}

// RequestGetStatusAny is MPI_Request_get_status_any.
func (c *Call) RequestGetStatusAny(count int, handles Array, index, flag Ref, status Status) {
	if i, found := c.findAny(count, handles, index, flag, status); found {
		checkRequest(c.describe(requests.get(handles.at(i).handle()), status))
	}
}

// findAny gives the program the index of a complete request, if there is one, and leaves only its status to the caller.
func (c *Call) findAny(count int, handles Array, index, flag Ref, status Status) (i int, found bool) {
	list, anyActive := listOf(count, handles)
	list.progress(c.name)
	done := list.reportable(c.name, 1)
	flag.setBool(!anyActive || done != nil)
	if done != nil {
		index.set(c.firstIndex() + done[0])
		return done[0], true
	}
	index.set(abi.undefined)
	if !anyActive {
		status.setEmpty()
	}
	return 0, false
}

// Waitsome is MPI_Waitsome.
func (c *Call) Waitsome(count int, handles Array, outCount Ref, indices Array, statuses Status) {
	list, anyActive := listOf(count, handles)
	if !anyActive {
		outCount.set(abi.undefined)
		return
	}
	list.progress(c.name)
	c.reportSome(list, list.awaitSome(c.name, count), outCount, indices, statuses)
}

// Testsome is MPI_Testsome.
func (c *Call) Testsome(count int, handles Array, outCount Ref, indices Array, statuses Status) {
	list, anyActive := listOf(count, handles)
	c.testSome(list, anyActive, outCount, indices, statuses)
}

// RequestGetStatusSome is MPI_Request_get_status_some.
func (c *Call) RequestGetStatusSome(count int, handles Array, outCount Ref, indices Array, statuses Status) {
	list, anyActive := listOf(count, handles)
	list.kept = true
	c.testSome(list, anyActive, outCount, indices, statuses)
}

func (c *Call) testSome(list requestList, anyActive bool, outCount Ref, indices Array, statuses Status) {
	if !anyActive {
		outCount.set(abi.undefined)
		return
	}
	list.progress(c.name)
	c.reportSome(list, list.reportable(c.name, list.count), outCount, indices, statuses)
}

func (c *Call) reportSome(list requestList, done []int, outCount Ref, indices Array, statuses Status) {
	outCount.set(len(done))
	for n, i := range done {
		indices.at(n).set(c.firstIndex() + i)
	}
	c.reportMany(list, len(done), func(n int) int { return done[n] }, statuses)
}

// Waitall is MPI_Waitall. It waits no longer once a request has failed.
func (c *Call) Waitall(count int, handles Array, statuses Status) {
	checkCount(count)
	if c.waitallPlain(count, handles, statuses) {
		return
	}
	list, _ := listOf(count, handles)
	failed := false
	for i := range count {
		switch r := list.active(i); {
		case r == nil:
		case failed:
			r.reportable(c.name)
		default:
			r.wait(c.name)
			failed = r.err != nil
		}
	}
	c.reportMany(list, count, func(n int) int { return n }, statuses)
}

// Testall is MPI_Testall.
func (c *Call) Testall(count int, handles Array, flag Ref, statuses Status) {
	list, _ := listOf(count, handles)
	c.testAll(list, flag, statuses)
}

// RequestGetStatusAll is MPI_Request_get_status_all.
func (c *Call) RequestGetStatusAll(count int, handles Array, flag Ref, statuses Status) {
	list, _ := listOf(count, handles)
	list.kept = true
	c.testAll(list, flag, statuses)
}

func (c *Call) testAll(list requestList, flag Ref, statuses Status) {
	list.progress(c.name)
	for i := range list.count {
		if r := list.active(i); r != nil && !r.reportable(c.name) {
			flag.setBool(false)
			return
		}
	}
	flag.setBool(true)
	c.reportMany(list, list.count, func(n int) int { return n }, statuses)
}

// reportMany reports request indexOf(n) in status n. The standard asks for the error codes
// only if one has failed, but programs read them anyway, since other MPIs always give them.
func (c *Call) reportMany(list requestList, count int, indexOf func(n int) int, statuses Status) {
	var first *core.Error
	for n := range count {
		code, err := c.reportOneOf(list, indexOf(n), statuses.at(n))
		statuses.at(n).setError(code)
		first = cmp.Or(first, err)
	}
	if first != nil {
		panic(&failure{errInStatus.code(), first})
	}
}

// reportOneOf returns the code for the status of request i, and its error if it has failed.
func (c *Call) reportOneOf(list requestList, i int, status Status) (code int, err *core.Error) {
	switch r := list.active(i); {
	case r == nil:
		status.setEmpty()
	case r.state == pending:
		return errPending.code(), nil
	case list.kept:
		err = c.describe(r, status)
	default:
		err = c.report(list.handles.at(i), r, status)
	}
	if err == nil {
		return 0, nil
	}
	return codeOfRequest(err), err
}
