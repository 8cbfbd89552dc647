package coll

// A level runs collectives among a set of ranks, which it numbers from 0.
// A [team] uses messages, a [board] uses the shared memory of one node, and a [hierarchy]
// joins a level for the node with a team of leaders. In a communicator's first calls,
// a [star] stands in for a board, and a [circle] for a small team.
//
// Methods return no error. The first failure is kept in the [Lane], every later
// step does nothing, and the algorithm runs out. Reductions take their operator
// and element size from the Lane too.
//
// A buffer that only the root uses may be nil elsewhere. Even with empty
// buffers, a rank waits for those that it would have taken data from.
type level interface {
	barrier()
	bcast(buf []byte, root int)

	// dst may be src.
	reduce(dst, src []byte, root int)
	allreduce(dst, src []byte)
	scan(dst, src []byte, exclusive bool)

	// The buffers must not overlap.
	reduceScatter(dst, src []byte, p parts)
	alltoall(dst, src []byte)

	// The smaller buffer may be this rank's own block of the larger.
	gather(dst, src []byte, root int)
	scatter(dst, src []byte, root int)

	// This rank's part is already in buf.
	allgather(buf []byte, p parts)
}

// parts cuts a buffer into consecutive pieces, one per rank.
type parts struct {
	unit   int   // bytes
	starts []int // in units, with the total at the end; nil if each piece is one unit
}

func (p parts) offset(i int) int {
	if p.starts == nil {
		return i * p.unit
	}
	return p.starts[i] * p.unit
}

func (p parts) length(i int) int { return p.offset(i+1) - p.offset(i) }

func (p parts) of(buf []byte, i int) []byte { return buf[p.offset(i):p.offset(i+1)] }

// longest returns the length of the longest of n pieces.
func (p parts) longest(n int) int {
	if p.starts == nil {
		return p.unit
	}
	longest := 0
	for i := range n {
		longest = max(longest, p.length(i))
	}
	return longest
}

// block returns the i'th piece of n bytes.
func block(buf []byte, i, n int) []byte { return buf[i*n : (i+1)*n] }

// window returns what buf has of the n bytes at offset.
func window(buf []byte, offset, n int) []byte {
	return buf[min(offset, len(buf)):min(offset+n, len(buf))]
}

func same(a, b []byte) bool { return len(a) > 0 && len(b) > 0 && &a[0] == &b[0] }

// move copies src to dst unless they are the same memory.
func move(dst, src []byte) {
	if !same(dst, src) {
		copy(dst, src)
	}
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
