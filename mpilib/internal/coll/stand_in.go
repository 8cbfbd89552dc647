package coll

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/board"
)

// A stand-in for a board uses messages, and combines operands exactly as a board would.
// Which communicators get a board depends on timing, so their results must not show it.
// A piece of a reduction is cut into a slice for each column of the board's rows of ranks.
// It is combined along each row, then down each column, and collected by the root.
//
// Applies: to ranks that share memory, while one of them has no board to spare.
// Cost: for each piece, 3 rounds of up to 31 messages, or p/16 if that is more; about 3nβ and 2nγ.
// An Allreduce adds a broadcast, and a reduce-scatter a scatter.

const (
	// standInSlice is the least that is worth a message of its own, in bytes.
	standInSlice = 8 << 10
	// standInPiece is how much is reduced at a time, so that the scratch memory is about that of a board.
	standInPiece = 256 << 10
)

type standIn struct{ *group }

// boardReduces is false where a [boardLevel], too, would leave a reduction to the group.
func (s standIn) boardReduces() bool { return s.run.call.Elem <= board.MaxElement(s.size) }

func (s standIn) allreduce(dst, src []byte) {
	if !board.IsShort(s.size, src) && !s.boardReduces() {
		s.group.allreduce(dst, src)
		return
	}
	s.reduceInPieces(dst, src, 0)
	s.bcast(dst, 0)
}

func (s standIn) reduce(dst, src []byte, root int) {
	if !s.boardReduces() {
		s.group.reduce(dst, src, root)
		return
	}
	s.reduceInPieces(dst, src, root)
}

func (s standIn) reduceScatter(dst, src []byte, p blocks.Partition) {
	if !s.boardReduces() {
		s.group.reduceScatter(dst, src, p)
		return
	}
	var total []byte
	if s.rank == 0 {
		total = s.run.Alloc(min(len(src), standInPiece))
	}
	s.eachPiece(src, func(piece []byte, at int) {
		sum := blocks.Clip(total, 0, len(piece))
		s.reduceByColumns(sum, piece, 0)
		s.scatterPiece(dst, sum, p, at, len(piece))
	})
}

// scatterPiece hands out rank 0's total of the n bytes at offset at. Every rank
// gets a message for the first piece, so that one with an empty block waits too.
func (s standIn) scatterPiece(dst, total []byte, p blocks.Partition, at, n int) {
	overlap := func(rank int) (start, length int) {
		start = min(max(p.Offset(rank), at), at+n)
		return start, max(min(p.Offset(rank+1), at+n)-start, 0)
	}
	start, length := overlap(s.rank)
	own := blocks.Clip(dst, max(start-p.Offset(s.rank), 0), length)
	if s.rank != 0 {
		if at == 0 || length > 0 {
			s.recvAndWait(own, 0)
		}
		return
	}
	copy(own, total)
	s.eachPeer(func(to, _ int) {
		start, length := overlap(to)
		if at == 0 || length > 0 {
			s.send(total[start-at:][:length], to)
		}
	})
}

func (s standIn) scan(dst, src []byte, exclusive bool) {
	if !board.IsShort(s.size, src) {
		s.group.scan(dst, src, exclusive)
		return
	}
	operands, count := s.allOperands(src, s.allgather), s.rank+1
	if exclusive {
		count = s.rank
	}
	if count > 0 {
		copy(dst, s.fold(operands, len(src), count))
	}
}

// eachPiece calls f at least once, and takes back the scratch memory that it used.
func (s standIn) eachPiece(src []byte, f func(piece []byte, at int)) {
	r := s.run
	length, mark := max(standInPiece/r.call.Elem, 1)*r.call.Elem, r.used
	for at := 0; (at == 0 || at < len(src)) && r.call.Err == nil; at += length {
		r.used = mark
		f(blocks.Clip(src, at, length), at)
	}
}

func (s standIn) reduceInPieces(dst, src []byte, root int) {
	s.eachPiece(src, func(piece []byte, at int) {
		s.reduceByColumns(blocks.Clip(dst, at, len(piece)), piece, root)
	})
}

func (s standIn) reduceByColumns(dst, src []byte, root int) {
	columns := min(s.size, board.RowRanks, len(src)/standInSlice+1)
	slice := blocks.RoundUp((len(src)+columns-1)/columns, s.run.call.Elem)
	first, end := board.RowOf(s.size, s.rank)
	column := s.rank - first
	for c := range columns {
		if c != column {
			s.send(blocks.Clip(src, c*slice, slice), first+c)
		}
	}
	var total []byte
	if column < columns {
		total = s.totalOf(blocks.Clip(src, column*slice, slice), first, end-first, 1)
		if first == 0 {
			total = s.totalOf(total, column, board.Rows(s.size), board.RowRanks)
		} else {
			s.send(total, column)
		}
	}
	s.wait() // dst may be src

	switch {
	case s.rank == root:
		for c := range columns {
			if c == root {
				copy(blocks.Clip(dst, c*slice, slice), total)
			} else {
				s.recv(blocks.Clip(dst, c*slice, slice), c)
			}
		}
	case s.rank < columns:
		s.send(total, root)
	}
	s.wait()
}

// totalOf combines the operands of count ranks, stride apart. This rank is among them, and the others send theirs.
func (s standIn) totalOf(own []byte, first, count, stride int) []byte {
	if count == 1 {
		return own
	}
	operands := s.run.Alloc(count * len(own))
	for i := range count {
		if rank := first + i*stride; rank == s.rank {
			copy(blocks.At(operands, i, len(own)), own)
		} else {
			s.recv(blocks.At(operands, i, len(own)), rank)
		}
	}
	s.wait()
	return s.fold(operands, len(own), count)
}
