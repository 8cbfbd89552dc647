package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/engine"

// stageSize bounds the copy through which a collective passes data that is not contiguous.
const stageSize = 256 << 10

// Staged runs c, a Bcast, Reduce or Allreduce, over layouts of n bytes, a piece
// at a time. dst is nil on a rank that gets no result, and src on one that has no input.
func (l *Lane) Staged(c Call, dst, src *engine.Data, n int) {
	elem := max(int(c.Type.Size), 1)
	step := max(stageSize/elem, 1) * elem
	stage := l.alloc(min(n, step))
	mark := l.used
	for at := 0; (at == 0 || at < n) && l.err == nil; at += step {
		piece := stage[:min(n-at, step)]
		if src != nil {
			src.Pack(piece, at)
		}
		c.Dst, c.Src, l.used = piece, piece, mark
		l.Step(&c)
		if dst != nil && l.err == nil {
			dst.Unpack(piece, at)
		}
	}
}

// Exchange sends src(r) to each rank r and receives dst(r) from it, where they
// are not nil, straight from and into their layouts.
func (l *Lane) Exchange(dst, src func(rank int) *engine.Data) {
	l.elem = 1
	start := func(to, from int) {
		if d := dst(from); d != nil {
			l.recvData(*d, from)
		}
		if d := src(to); d != nil {
			l.sendData(*d, to)
		}
	}
	start(l.all.rank, l.all.rank)
	l.all.eachPeer(start)
}
