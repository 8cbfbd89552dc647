//go:build cgo

package binding

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A collective is a call on its way to core: blocking, nonblocking or persistent. Describing it touches none of the
// program's data, since a persistent one reads that anew at each start.
//
// Ranks may describe the same data by different datatypes, and by MPI_PACKED. So all of them run the
// same algorithm over plain bytes, and a rank whose data is not contiguous passes a packed copy.
// For the same reason only a reduction has an element type in its signature. Other data carries its type.
type collective struct {
	coll.Call
	dstOf, srcOf     coll.ByRank // set in place of buffers, if each block goes straight to its rank
	inputs, results  []packedCopy
	userType         *dataType // that the program's operator works on
	mayLeaveUnpacked bool      // it is a collective on an intracommunicator, whose length is set
	pair             *operand  // of MPI_MINLOC or MPI_MAXLOC, if it travels as Go's does
}

// A packedCopy stands in for a buffer of the program's.
type packedCopy struct {
	packed []byte
	buffer datatype.Buffer
	pair   *operand // if set, the copy has Go's pairs for these
}

// newCollective is inlined, so the collective is made in place on the caller's stack.
func newCollective(kind signature.Kind) *collective {
	k := new(collective)
	k.Kind, k.Elem = kind, 1
	return k
}

// newCopy returns room for a copy of b.
func (k *collective) newCopy(b datatype.Buffer) packedCopy {
	return packedCopy{newBytes(k.travelling(b.Size())), b, k.pair}
}

// typeOfData returns b's type, or zero if there is no data to have one.
func typeOfData(b *datatype.Buffer) datatype.Type {
	if b.Size() == 0 || b.Type == rawBytes {
		return datatype.Type{}
	}
	return b.Type
}

// leavesUnpacked reports whether core will copy b a piece at a time.
func (k *collective) leavesUnpacked(b *datatype.Buffer) bool {
	return b.Layout != nil && k.mayLeaveUnpacked && k.pair == nil && k.InPieces()
}

// readFrom sets the source. Call it after the destination is set, which it must not overlap.
func (k *collective) readFrom(b datatype.Buffer) {
	k.Src, k.SrcType = b.Bytes, typeOfData(&b)
	if k.leavesUnpacked(&b) {
		k.Src, k.LongSrc = nil, new(b)
	} else if b.Layout != nil || k.pair != nil || datatype.Overlap(b.Bytes, k.Dst) {
		input := k.newCopy(b)
		k.Src = input.packed
		k.inputs = append(k.inputs, input)
	}
}

// writeTo sets the destination. inPlace says that it also holds input.
func (k *collective) writeTo(b datatype.Buffer, inPlace bool) {
	k.Dst, k.DstType = b.Bytes, typeOfData(&b)
	k.InPlace = inPlace
	if b.Layout == nil && k.pair == nil {
		return
	}
	if k.leavesUnpacked(&b) {
		k.Dst, k.LongDst = nil, new(b)
		return
	}
	result := k.newCopy(b)
	k.Dst = result.packed
	k.results = append(k.results, result)
	if inPlace {
		k.inputs = append(k.inputs, result)
	}
}

// perform runs k, starts it, or makes its persistent request, as the call's form is.
func (c *Call) perform(k *collective) {
	if c.comm.isInter() {
		k.goAcross(c.comm)
	}
	c.beginCollective()
	switch {
	case c.persistent:
		c.handOutRepeatable(*k)
	case c.started.at != 0:
		r := handOut(c.started, c.comm, k.start(c.comm.core))
		r.collective = true
		r.finish = k.finisher()
	default:
		var err error
		packAll(k.inputs)
		unlocked(func() { err = k.run(c.comm.core) })
		c.check(err)
		unpackAll(k.results)
	}
}

func (k *collective) run(comm *core.Comm) error {
	if k.dstOf != nil {
		return comm.Exchange(forever, &k.Signature, k.dstOf, k.srcOf)
	}
	return comm.Collective(forever, &k.Call)
}

// start begins a run of k, which its finisher must end.
func (k *collective) start(comm *core.Comm) core.Request {
	packAll(k.inputs)
	if k.userType != nil {
		k.userType.retain()
	}
	if k.dstOf != nil {
		return comm.StartExchange(&k.Signature, k.dstOf, k.srcOf)
	}
	return comm.StartCollective(&k.Call)
}

func (k *collective) finisher() func(succeeded bool) {
	results, userType := k.results, k.userType
	return func(succeeded bool) {
		if succeeded {
			unpackAll(results)
		}
		if userType != nil {
			userType.release()
		}
	}
}

// persist takes the last two arguments of a persistent collective. No hint is used.
//
//nolint:unused // the generated code uses it
func (c *Call) persist(hints Handle, ref Ref) {
	checkHints(hints)
	c.started, c.persistent = ref, true
}

// handOutRepeatable gives the program a persistent request for k. Ranks may start such requests
// in different orders, so each runs on a duplicate of the communicator that nothing else uses.
func (c *Call) handOutRepeatable(k collective) {
	made, err := c.comm.core.Dup(forever, c.name)
	c.check(err)
	if k.userType != nil {
		k.userType.retain()
	}
	r := handOutPersistent(c.started, c.comm, func(*Call) core.Request { return k.start(made) })
	r.collective = true
	r.finish = k.finisher()
	r.free = func(c *Call) {
		if k.userType != nil {
			k.userType.release()
		}
		c.check(made.CloseAfterPending())
	}
}

func packAll(copies []packedCopy) {
	for i := range copies {
		c := &copies[i]
		if c.pair != nil {
			c.pair.widenPairs(c.packed, copyOf(c.buffer).Bytes)
		} else {
			c.buffer.Pack(c.packed, 0)
		}
	}
}

func unpackAll(copies []packedCopy) {
	for i := range copies {
		c := &copies[i]
		if c.pair != nil {
			c.buffer.Unpack(c.pair.narrowPairs(c.packed), 0)
		} else {
			c.buffer.Unpack(c.packed, 0)
		}
	}
}
