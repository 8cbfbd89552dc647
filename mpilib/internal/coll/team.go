package coll

// Sizes, in bytes, at which a team changes algorithm. They decide the order in
// which floating-point numbers are added, so they must not depend on timing,
// on the machine or on settings.
const (
	halvingFrom     = 32 << 10  // of a reduction's buffer
	scatterFrom     = 256 << 10 // of a broadcast's buffer
	directFrom      = 8 << 10   // of one rank's block
	ringFrom        = 32 << 10  // of one rank's block
	bruckUpTo       = 256       // of one rank's block
	bruckRanks      = 8         // the fewest ranks for which Bruck's all-to-all saves time
	directBatchSize = 32        // peers that a direct exchange has in flight
)

// A team is a level whose ranks exchange messages.
type team struct {
	lane       *Lane
	rank, size int
	members    []int // the communicator's rank for each of the team's; nil if they are equal
}

func (t *team) member(rank int) int {
	if t.members == nil {
		return rank
	}
	return t.members[rank]
}

// send and recv start a transfer, and wait completes all that were started.
func (t *team) send(buf []byte, to int)   { t.lane.send(buf, t.member(to)) }
func (t *team) recv(buf []byte, from int) { t.lane.recv(buf, t.member(from)) }
func (t *team) wait()                     { t.lane.wait() }

func (t *team) put(buf []byte, to int) {
	t.send(buf, to)
	t.wait()
}

func (t *team) get(buf []byte, from int) {
	t.recv(buf, from)
	t.wait()
}

// hand passes buf from one rank to another, if they differ.
func (t *team) hand(buf []byte, from, to int) {
	switch {
	case from == to:
	case t.rank == from:
		t.put(buf, to)
	case t.rank == to:
		t.get(buf, from)
	}
}

func (t *team) exchange(out []byte, to int, in []byte, from int) {
	t.recv(in, from)
	if to == from && to < t.rank && !t.lane.linked(t.member(to)) {
		t.wait() // or both would look up an address and dial, and one call be thrown away
	}
	t.send(out, to)
	t.wait()
}

// ahead returns the rank that is distance places on round the ring, for a
// distance between -size and size.
func (t *team) ahead(distance int) int { return (t.rank + distance + t.size) % t.size }

// relative returns this rank's number in a tree whose root is numbered 0.
func (t *team) relative(root int) int { return t.ahead(-root) }

func (t *team) bcast(buf []byte, root int) {
	if len(buf) >= scatterFrom && t.size > 3 {
		t.bcastScatterRing(buf, root)
		return
	}
	t.bcastBinomial(buf, root)
}

func (t *team) reduce(dst, src []byte, root int) {
	switch {
	case t.size == 1:
		move(dst, src)
	case len(src) >= halvingFrom && t.size > 3:
		t.reduceHalving(dst, src, root)
	default:
		t.reduceBinomial(dst, src, root)
	}
}

func (t *team) allreduce(dst, src []byte) {
	switch {
	case t.size == 1:
		move(dst, src)
	case len(src) >= halvingFrom:
		t.allreduceHalving(dst, src)
	default:
		t.allreduceDoubling(dst, src)
	}
}

func (t *team) reduceScatter(dst, src []byte, p parts) {
	if t.lane.op.Commutative() && len(src)/t.size >= directFrom {
		t.reduceScatterPairwise(dst, src, p)
		return
	}
	all := t.lane.alloc(len(src))
	t.allreduce(all, src)
	copy(dst, p.of(all, t.rank))
}

func (t *team) gather(dst, src []byte, root int) {
	if len(src) >= directFrom || t.size <= 3 {
		t.gatherDirect(dst, src, parts{unit: len(src)}, root)
		return
	}
	t.gatherBinomial(dst, src, root)
}

func (t *team) scatter(dst, src []byte, root int) {
	if len(dst) >= directFrom || t.size <= 3 {
		t.scatterDirect(dst, src, parts{unit: len(dst)}, root)
		return
	}
	t.scatterBinomial(dst, src, root)
}

func (t *team) allgather(buf []byte, p parts) {
	if len(buf)/t.size >= ringFrom || t.size <= 3 {
		t.allgatherRing(buf, p)
		return
	}
	t.allgatherBruck(buf, p)
}

func (t *team) alltoall(dst, src []byte) {
	p := parts{unit: len(src) / t.size}
	if p.unit <= bruckUpTo && t.size >= bruckRanks {
		t.alltoallBruck(dst, src)
		return
	}
	t.alltoallDirect(dst, src, p, p)
}
