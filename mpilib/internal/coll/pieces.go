package coll

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// In pieces: a long call runs as a series of shorter ones. Every rank cuts it alike, so one
// whose data is not contiguous need copy only a piece at a time.
//
// Applies: to Bcast, Reduce and Allreduce within one group, above pieceSize bytes or over layouts.
// Cost: that of the algorithm for each piece.

const (
	pieceSize       = 16 << 20
	stagedPieceSize = 256 << 10 // where all ranks have layouts
)

// InPieces reports whether c is cut into pieces, and so may have [Call.LongDst] and [Call.LongSrc].
func (c *Call) InPieces() bool {
	if c.Bytes <= pieceSize || c.Across.Boundary != 0 {
		return false
	}
	return c.Kind == signature.Bcast || c.Kind == signature.Reduce || c.Kind == signature.Allreduce
}

// Staged runs c over layouts of n bytes, as steps of the given kind: Bcast, Reduce or
// Allreduce. dst is nil on a rank that gets no result, and src on one that has no input.
func (r *Runner) Staged(c Call, kind signature.Kind, dst, src *datatype.Buffer, n int) {
	c.Kind, c.Bytes = kind, int64(n)
	c.LongDst, c.LongSrc = dst, src
	r.stepInPieces(&c, stagedPieceSize)
}

// stepInPieces passes c's layouts through one copy, in which a piece is reduced in place if it has two.
func (r *Runner) stepInPieces(c *Call, limit int) {
	total, length := c.Size(), c.pieceLength(limit)
	var stage []byte
	if c.LongDst != nil || c.LongSrc != nil {
		stage = r.Alloc(min(total, length))
	}
	piece, mark := *c, r.used
	piece.Bytes, piece.LongDst, piece.LongSrc = 0, nil, nil
	for at := 0; (at == 0 || at < total) && r.call.Err == nil; at += length {
		n := min(total-at, length)
		piece.Dst, piece.Src = blocks.Clip(c.Dst, at, n), blocks.Clip(c.Src, at, n)
		if c.LongDst != nil || c.LongSrc != nil && c.Kind == signature.Bcast {
			piece.Dst = stage[:n]
		}
		if c.LongSrc != nil {
			piece.Src = stage[:n]
			c.LongSrc.Pack(piece.Src, at)
		}
		r.used = mark
		r.Step(&piece)
		if c.LongDst != nil && r.call.Err == nil {
			c.LongDst.Unpack(piece.Dst, at)
		}
	}
}

// pieceLength returns about limit bytes. Only a reduction needs whole elements, and has the same ones on all ranks.
func (c *Call) pieceLength(limit int) int {
	if c.Kernel == nil || c.Elem == 0 {
		return limit
	}
	return max(limit/c.Elem, 1) * c.Elem
}
