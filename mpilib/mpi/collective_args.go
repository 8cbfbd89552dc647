package mpi

import (
	"context"
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A collective is a call on its way from the program to the
// core. The blocking and nonblocking forms fill it in alike.
type collective struct {
	coll.Call
	c              *Comm
	dstLen, srcLen int // in elements
	err            error
}

// describe starts k. The caller allocates it, so that it stays on the stack.
func describe[T any](k *collective, c *Comm, kind signature.Kind, dst, src []T) *collective {
	k.c, k.Kind = c, kind
	k.Type, k.err = datatype.TypeOf[T]()
	k.Elem = int(k.Type.Size)
	k.Dst, k.dstLen = datatype.BytesOf(dst), len(dst)
	k.Src, k.srcLen = datatype.BytesOf(src), len(src)
	return k
}

// setLength sets the number of elements that the ranks must agree on.
func (k *collective) setLength(count int) { k.Bytes = signature.Length(k.Type, count) }

func (k *collective) invalid(format string, args ...any) {
	if k.err == nil {
		k.err = invalid(format, args...)
	}
}

func (k *collective) op(kernel *reduce.Op) *collective {
	if kernel == nil {
		k.invalid("op is nil; pass one such as mpi.Sum, or make one with NewOp")
	}
	k.Kernel, k.Op = kernel, kernel.ID()
	return k
}

func (k *collective) root(root int) *collective {
	if k.c != nil && k.err == nil {
		k.err = k.c.checkRank("root", root)
	}
	k.Root = int32(root)
	return k
}

func (k *collective) counts(dst, src []int) *collective {
	k.DstCounts, k.SrcCounts = dst, src
	return k
}

// run checks the call and runs its blocking form.
func (k *collective) run(ctx context.Context) error {
	k.check()
	if k.err != nil {
		return k.refusal()
	}
	if err := k.c.core().Collective(ctx, &k.Call); err != nil {
		return k.result(err)
	}
	return nil
}

// start checks the call and starts its nonblocking form.
func (k *collective) start() Request {
	op := k.Kind.Nonblocking()
	if k.c == nil {
		// A request needs a communicator to carry its error.
		panic(looseError(op, errNilComm))
	}
	c := k.c.core()
	k.check()
	if k.err != nil {
		return Request(c.FailedRequest(op, NoRank, AnyTag, c.SkipCollective(op, k.err)))
	}
	return Request(c.StartCollective(&k.Call))
}

// refusal returns the call's mistake, if it has one. The call then counts as skipped.
func (k *collective) refusal() error {
	if k.c == nil {
		return k.result(errNilComm)
	}
	if k.err == nil {
		return nil
	}
	return k.c.skip(k.Kind.String(), k.err)
}

// result returns err as the error of the blocking form.
func (k *collective) result(err error) error {
	if err == nil {
		return nil
	}
	return k.c.callError(k.Kind.String(), err)
}

// skip returns the error of a collective that is refused, and gives the call its place in c's order.
func (c *Comm) skip(op string, err error) error { return publicError(c.core().SkipCollective(op, err)) }

// check validates the buffers, sets the count that ranks must agree on, and
// rewrites the forms of in-place call as the core expects them.
func (k *collective) check() {
	if k.c == nil {
		k.err = errNilComm
	}
	if k.err != nil {
		return
	}
	isRoot := int(k.Root) == k.c.Rank()
	switch k.Kind {
	case signature.Bcast:
		k.setLength(k.dstLen)
	case signature.Reduce:
		k.setLength(k.srcLen)
		if !isRoot {
			k.Dst = nil
			return
		}
		k.checkAlike()
	case signature.Allreduce, signature.Scan, signature.Exscan:
		k.setLength(k.srcLen)
		k.checkAlike()
	case signature.Alltoall:
		k.setLength(k.blockLength("src", k.srcLen))
		k.checkAlike()
	case signature.Alltoallv:
		k.checkAlltoallv()
	case signature.Gather, signature.Gatherv, signature.Allgather, signature.Allgatherv:
		k.checkGather(isRoot)
	case signature.Scatter, signature.Scatterv, signature.ReduceScatter, signature.ReduceScatterv:
		k.checkScatter(isRoot)
	}
}

// checkAlike checks buffers that must have one length.
func (k *collective) checkAlike() {
	if k.dstLen != k.srcLen {
		k.invalid("dst has %d elements, but src has %d", k.dstLen, k.srcLen)
	}
	k.checkOverlap()
}

// checkOverlap allows the same slice twice, and no other overlap.
func (k *collective) checkOverlap() {
	k.InPlace = identical(k.Dst, k.Src)
	if !k.InPlace && datatype.Overlap(k.Dst, k.Src) {
		k.invalid("dst and src overlap in part; pass the same slice twice to work in place")
	}
}

func identical(a, b []byte) bool { return len(a) == len(b) && len(a) > 0 && &a[0] == &b[0] }

func (k *collective) checkGather(isRoot bool) {
	n := k.srcLen
	if isRoot || k.Kind == signature.Allgather || k.Kind == signature.Allgatherv {
		k.Src, n = k.checkPart(&operand{"src", k.Src, k.srcLen}, &operand{"dst", k.Dst, k.dstLen}, k.DstCounts)
	} else {
		k.Dst, k.DstCounts = nil, nil
	}
	k.setCount(n, k.DstCounts)
}

func (k *collective) checkScatter(isRoot bool) {
	n, reduces := k.dstLen, k.Kernel != nil
	if isRoot || reduces {
		k.Dst, n = k.checkPart(&operand{"dst", k.Dst, k.dstLen}, &operand{"src", k.Src, k.srcLen}, k.SrcCounts)
	} else {
		k.Src, k.SrcCounts = nil, nil
	}
	k.setCount(n, k.SrcCounts)
}

func (k *collective) setCount(n int, counts []int) {
	switch k.Kind {
	case signature.Gatherv, signature.Scatterv: // only the root has the counts, so it checks each message
	case signature.Allgatherv, signature.ReduceScatterv:
		k.setLength(max(k.dstLen, k.srcLen))
		k.Detail = signature.HashLengths(k.Type, counts)
	default:
		k.setLength(n)
	}
}

// An operand is a buffer with the name that the program knows it by.
type operand struct {
	name   string
	bytes  []byte
	length int
}

// checkPart checks that whole has a block for each rank, and that part has the
// length of this rank's. It returns the memory and the length of the part.
func (k *collective) checkPart(part, whole *operand, counts []int) ([]byte, int) {
	rank, size := k.c.Rank(), k.c.Size()
	inPlace := identical(part.bytes, whole.bytes)
	var start, n int
	switch k.Kind {
	case signature.Gatherv, signature.Scatterv, signature.Allgatherv, signature.ReduceScatterv:
		start = k.checkCounts("counts", counts, whole)
		if k.err != nil {
			return nil, 0
		}
		n = counts[rank]
		if part.length != n && !inPlace {
			k.invalid("%s has %d elements, but counts[%d] is %d", part.name, part.length, rank, n)
		}
	default:
		if !inPlace && (whole.length/size != part.length || whole.length%size != 0) {
			k.invalid("%s has %d elements, but needs %d: the %d of %s for each of %d ranks",
				whole.name, whole.length, int64(part.length)*int64(size), part.length, part.name, size)
		}
		n = k.blockLength(whole.name, whole.length)
		start = rank * n
	}
	if k.err != nil {
		return nil, 0
	}
	own := whole.bytes[start*k.Elem:][:n*k.Elem]
	k.InPlace = datatype.Overlap(part.bytes, whole.bytes)
	if k.InPlace && !inPlace && !identical(part.bytes, own) {
		k.invalid("%s overlaps %s, but is neither the same slice nor this rank's block of it", part.name, whole.name)
	}
	switch {
	case !inPlace:
		return part.bytes, n
	case k.Kernel != nil:
		return whole.bytes[:len(own)], n
	}
	return own, n
}

func (k *collective) blockLength(name string, length int) int {
	if length%k.c.Size() != 0 {
		k.invalid("%s has %d elements, which is not a multiple of the %d ranks", name, length, k.c.Size())
	}
	return length / k.c.Size()
}

// checkCounts checks that counts divide whole, and returns where this rank's part starts.
func (k *collective) checkCounts(name string, counts []int, whole *operand) (start int) {
	if len(counts) != k.c.Size() {
		k.invalid("%s has %d entries, but there are %d ranks", name, len(counts), k.c.Size())
		return 0
	}
	total := 0
	for rank, n := range counts {
		if n < 0 || n > math.MaxInt-total {
			k.invalid("%s[%d] is %d, which is not a possible length", name, rank, n)
			return 0
		}
		if rank == k.c.Rank() {
			start = total
		}
		total += n
	}
	if total != whole.length {
		k.invalid("%s add up to %d, but %s has %d elements", name, total, whole.name, whole.length)
	}
	return start
}

func (k *collective) checkAlltoallv() {
	k.checkCounts("dstCounts", k.DstCounts, &operand{"dst", k.Dst, k.dstLen})
	k.checkCounts("srcCounts", k.SrcCounts, &operand{"src", k.Src, k.srcLen})
	if r := k.c.Rank(); k.err == nil && k.DstCounts[r] != k.SrcCounts[r] {
		k.invalid("dstCounts[%d] is %d and srcCounts[%d] is %d, but both count what this rank sends to itself",
			r, k.DstCounts[r], r, k.SrcCounts[r])
	}
	k.checkOverlap()
}
