//go:build cgo

package binding

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

type requestState uint8

const (
	inactive requestState = iota // persistent, and not started
	pending
	complete // and not yet reported to the program
)

// A request is an operation that the program has started, or a persistent one that it can start.
//
// Its operation is always one request of core's, so that any mix of them can be waited for. core's StartAll makes
// one of several, StartFunc one of a function that blocks, StartManual one that its owner completes, and the
// zero value is complete. handOut and handOutPersistent make the request, and the caller sets the other fields.
type request struct {
	comm       *Comm        // nil if it is not on a communicator
	target     *errorTarget // whose handler its error goes to, if not the communicator's
	origin     origin
	state      requestState
	receives   bool
	collective bool
	restart    func(*Call) core.Request // nil unless it is persistent
	finish     func(succeeded bool)     // if set, runs on each completion, and may change status and err
	free       func(*Call)              // if set, runs when the program frees it

	buffer      *sendBuffer // that a buffered send takes its room from
	buffered    int         // bytes of that
	generalised *generalised
	partitioned *partitioned

	operation core.Request // while it is pending
	status    core.Status
	err       *core.Error

	cancelAsked, cancelled bool
}

// alreadySent is the handle of every send that was complete when its call returned. As in other MPIs, they share one.
var alreadySent Handle

func predefineRequests() { alreadySent = requests.add(&request{state: complete, status: noMessage}) }

// spareRequests keeps a loop of sends and waits from making work for the collector.
var spareRequests []*request

// spareRequest returns a request that is pending, and otherwise zero.
func spareRequest() *request {
	var r *request
	if n := len(spareRequests); n > 0 {
		r, spareRequests = spareRequests[n-1], spareRequests[:n-1]
	} else {
		r = new(request)
	}
	r.state = pending
	return r
}

func newRequest(comm *Comm, operation core.Request) *request {
	r := spareRequest()
	r.comm = comm
	r.origin.site = running.site
	for _, buffer := range running.buffers {
		r.origin.noteBuffer(buffer.start, buffer.end)
	}
	r.operation = operation
	return r
}

func (r *request) recycle() {
	const maxSpare = 1024
	buffers := r.origin.buffers[:0]
	*r = request{}
	r.origin.buffers = buffers
	if len(spareRequests) < maxSpare {
		spareRequests = append(spareRequests, r)
	}
}

// activeRequest returns the request at ref, or nil if it is null or inactive.
func activeRequest(h Handle) *request {
	if h == requests.null {
		return nil
	}
	r := requests.get(h)
	if r.state == inactive {
		return nil
	}
	return r
}

// session returns the session of r's communicator, or nil.
func (r *request) session() *mpiSession {
	if r.comm == nil {
		return nil
	}
	return r.comm.session
}

// wait blocks until r is complete.
func (r *request) wait(op string) {
	if r.state != pending {
		return
	}
	operation := r.operation
	var status core.Status
	var err *core.Error
	unlocked(func() { status, err = operation.Wait(forever, op) })
	r.completed(status, err)
}

func (r *request) completed(status core.Status, err *core.Error) {
	r.state = complete
	r.operation = core.Request{}
	r.status, r.err = status, err
	if !r.receives {
		r.status = noMessage
	}
	r.noteCancellation()
	if r.finish != nil {
		r.finish(r.err == nil)
	}
}

// noteCancellation turns the error of a request that the program has cancelled into success.
func (r *request) noteCancellation() {
	if r.cancelAsked && r.err != nil && (errors.Is(r.err, context.Canceled) || core.NeverMatched(r.err)) {
		r.cancelled = true
		r.status, r.err = noMessage, nil
	}
}

// reportable says whether a test finds r complete. It makes no progress. An operation whose peer has
// finalized or freed the communicator can never complete, but is no error yet: the program may still cancel it.
func (r *request) reportable(op string) bool {
	if r.state == pending && r.operation.Done() {
		r.completed(r.operation.Wait(forever, op))
	}
	return r.state == complete && !r.stranded()
}

func (r *request) stranded() bool {
	return r.state == complete && r.err != nil && r.comm != nil && !r.collective && core.NeverMatched(r.err)
}

// progress moves messages once, on behalf of r.
func (r *request) progress() {
	if r.state == pending {
		operation := r.operation
		unlocked(func() { operation.Ready() })
	} else if r.stranded() {
		comm, err, sends := r.comm.core, r.err, !r.receives
		unlocked(func() { comm.TestInVain(err.Peer, err.Tag, sends) })
	}
}

// describe gives the program the outcome of a complete request.
func (c *Call) describe(r *request, status Status) *core.Error {
	status.set(r.status, r.cancelled)
	err := r.err
	if r.generalised != nil {
		err = r.generalised.query(status)
	}
	if err != nil {
		c.blame(r)
	}
	return err
}

// report is describe that also frees the request at ref, or makes it inactive.
func (c *Call) report(ref Ref, r *request, status Status) *core.Error {
	err := c.describe(r, status)
	if r.restart != nil {
		r.state = inactive
		return err
	}
	if ref.handle() == alreadySent {
		ref.setHandle(requests.null)
		return nil
	}
	requests.free(ref)
	if r.generalised != nil {
		err = cmp.Or(r.generalised.free(), err)
	}
	r.recycle()
	return err
}

// blame sends the call's error, if it has one, to the handler of r's object.
func (c *Call) blame(r *request) { c.comm, c.target = r.comm, r.target }

// checkRequest ends a call that reports one request, if that has failed.
func checkRequest(err *core.Error) {
	if err != nil {
		panic(&failure{codeOfRequest(err), err})
	}
}

// codeOfRequest returns the code of a request's error. An operation chooses its own by ending with a *failure.
func codeOfRequest(err *core.Error) int {
	if chosen, ok := errors.AsType[*failure](err); ok {
		return chosen.code
	}
	return classOf(err).code()
}

// Start is MPI_Start.
func (c *Call) Start(ref Ref) {
	r := requests.get(ref.handle())
	c.blame(r)
	if r.restart == nil {
		raise(errRequest, "the request is not persistent")
	}
	if r.state != inactive {
		raise(errRequest, "the request has been started, and not yet completed")
	}
	r.operation = r.restart(c)
	r.state = pending
	r.cancelAsked, r.cancelled = false, false
}

// Startall is MPI_Startall.
func (c *Call) Startall(count int, handles Array) {
	checkCount(count)
	for i := range count {
		c.Start(handles.at(i))
	}
}

// Cancel is MPI_Cancel.
func (c *Call) Cancel(ref Ref) {
	r := requests.get(ref.handle())
	c.blame(r)
	if r.collective {
		raise(errRequest, "a collective cannot be cancelled")
	}
	if r.generalised != nil {
		checkRequest(r.generalised.cancel())
		return
	}
	r.cancelAsked = true
	switch r.state {
	case pending:
		r.operation.TryCancel()
	case complete:
		r.noteCancellation()
	}
}

// RequestFree is MPI_Request_free.
func (c *Call) RequestFree(ref Ref) {
	if ref.handle() == alreadySent {
		ref.setHandle(requests.null)
		return
	}
	r := requests.get(ref.handle())
	if r.generalised != nil {
		freeGeneralised(ref, r.generalised)
		return
	}
	requests.free(ref)
	if r.restart != nil {
		c.blame(r)
		r.comm.persistent--
		c.check(r.comm.closeIfUnused())
	}
	if r.free != nil {
		r.free(c)
	}
	if r.state != inactive {
		c.detach(r)
	}
}

// detached are the operations that nobody will wait for: buffered sends, and those whose requests were freed.
var (
	detached       []*request
	nextCollection int // the length of detached at which to drop the complete ones
)

func (c *Call) detach(r *request) {
	detached = append(detached, r)
	if len(detached) >= nextCollection {
		c.collectDetached()
	}
}

// collectDetached drops the operations that have ended. No call can return their errors, so the standard makes those fatal.
func (c *Call) collectDetached() {
	for _, r := range slices.Clone(detached) { // a finish may run a callback, and so let in other calls
		if r.reportable(c.name) && r.err != nil {
			c.endJob(r.err)
		}
	}
	detached = slices.DeleteFunc(detached, func(r *request) bool {
		if r.state == complete && r.buffer != nil {
			r.buffer.used -= r.buffered
		}
		return r.state == complete
	})
	nextCollection = 2*len(detached) + 16
}

// awaitDetached waits for the chosen operations. Other threads may do so too, so only the collection consumes them.
func (c *Call) awaitDetached(chosen func(*request) bool) {
	operations := detachedWhere(chosen)
	unlocked(func() { core.AwaitAll(c.name, operations) })
	c.collectDetached()
}

func detachedOperations() []core.Request {
	return detachedWhere(func(*request) bool { return true })
}

func detachedWhere(chosen func(*request) bool) []core.Request {
	var operations []core.Request
	for _, r := range detached {
		if chosen(r) {
			operations = append(operations, r.operation)
		}
	}
	return operations
}
