//go:build cgo

package binding

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A plainAllreduce is the blocking call of a solver's loop: a predefined operator over
// a predefined type, which needs no copy. A Call keeps its description for the next.
type plainAllreduce struct {
	count        int
	datatype, op Handle
	call         coll.Call
}

// describe reports whether the arguments are those of a plain call. It raises the errors that any reduction would.
func (p *plainAllreduce) describe(count int, h, op Handle) bool {
	if p.call.Kernel != nil && p.count == count && p.datatype == h && p.op == op {
		return true
	}
	if !datatypes.isPredefined(h) || !ops.isPredefined(op) {
		return false
	}
	k := newCollective(signature.Allreduce).reducing(count, h, op)
	if k.pair != nil || !datatypes.get(h).isPlain(count) {
		return false
	}
	p.count, p.datatype, p.op = count, h, op
	p.call = k.Call
	return true
}

// allreducePlain runs a plain Allreduce, or does nothing and returns false.
func (c *Call) allreducePlain(sendBuf, recvBuf Address, count int, h, op Handle, comm *Comm) bool {
	inPlace := sendBuf == abi.inPlace
	if inPlace {
		sendBuf = recvBuf
	}
	if c.started.at != 0 || comm.isInter() || sendBuf.isNull() || recvBuf.isNull() || recvBuf == abi.inPlace {
		return false
	}
	if !c.plain.describe(count, h, op) {
		return false
	}
	call := &c.plain.call
	size := int(call.Bytes)
	call.InPlace = inPlace
	call.Dst, call.Src = recvBuf.bytes(size), sendBuf.bytes(size)
	if !inPlace && datatype.Overlap(call.Dst, call.Src) {
		return false
	}
	c.noteBuffer(recvBuf, recvBuf.plus(size))
	c.noteBuffer(sendBuf, sendBuf.plus(size))
	c.beginCollective()
	c.release()
	err := comm.core.Collective(forever, call)
	c.resume()
	c.check(err)
	return true
}
