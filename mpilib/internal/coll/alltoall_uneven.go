package coll

import (
	"cmp"
	"encoding/binary"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Uneven all-to-all: no rank knows all the lengths, so none can choose an algorithm by them. Each pair
// of ranks therefore passes a record, with the length and type of its block, and the block if that is
// short. Records go by the board or through relays. Only long blocks then need a message.
//
// Where most blocks are long, records save few messages and add their own. Each record therefore has
// its sender's vote on that, and in a call without records each message has. All ranks count the same
// votes, which decide whether the next call has records.
//
// Applies: to Alltoallv and AlltoallBuffers, where a record has room for minRecord bytes. Elsewhere every
// block is a message, even if it is empty, so that two ranks that disagree on a length always find out.
// Cost: a short all-to-all, and kα + nβ for k long blocks.

const (
	recordHeader = 16      // the length and the vote (8), then the type's code (4) and size (4)
	mostlyLong   = 1 << 63 // the vote
	// minRecord keeps records from being a large extra cost where few blocks would fit them.
	minRecord = 256
)

// recordVotes is what decides whether a communicator's next call has records.
type recordVotes struct {
	own      uint64 // mostlyLong or 0
	inStamps bool   // a call without records is running
	count    int    // how many ranks have voted mostlyLong in the latest call
}

// Alltoallv is [Runner.Exchange] in which every rank of one group has a block for every other.
func (r *Runner) Alltoallv(dst, src ByRank) {
	r.call.Elem = 1
	r.updateLevels(&Call{Signature: signature.Signature{Kind: signature.Alltoallv}})
	r.recvData(dst(r.all.rank), r.all.rank)
	r.sendData(src(r.all.rank), r.all.rank)
	r.wait()
	for rank := range r.all.size {
		r.dstBlocks = append(r.dstBlocks, *dst(rank))
		r.srcBlocks = append(r.srcBlocks, *src(rank))
	}
	r.exchangeBlocks()
}

// alltoallv is Alltoallv for blocks that lie end to end.
func (r *Runner) alltoallv(dst, src []byte, dstParts, srcParts blocks.Partition) {
	copy(dstParts.Of(dst, r.all.rank), srcParts.Of(src, r.all.rank))
	for rank := range r.all.size {
		r.dstBlocks = append(r.dstBlocks, datatype.Buffer{Bytes: dstParts.Of(dst, rank), Type: r.call.Wanted})
		r.srcBlocks = append(r.srcBlocks, datatype.Buffer{Bytes: srcParts.Of(src, rank), Type: r.call.Held})
	}
	r.exchangeBlocks()
}

func (r *Runner) exchangeBlocks() {
	r.call.Held, r.call.Wanted = datatype.Type{}, datatype.Type{} // each block has its own
	r.dstBlocks[r.all.rank], r.srcBlocks[r.all.rank] = datatype.Buffer{}, datatype.Buffer{}
	if r.call.Err == nil {
		r.top.alltoallv(r.dstBlocks, r.srcBlocks)
	}
	clear(r.dstBlocks) // or they would keep the program's memory alive
	clear(r.srcBlocks)
	r.dstBlocks, r.srcBlocks = r.dstBlocks[:0], r.srcBlocks[:0]
}

func (g *group) alltoallv(dst, src []datatype.Buffer) { g.exchangeLong(dst, src, 0, func() {}) }

// exchangeWithRecords is alltoallv for a level that can pass records of that many bytes.
func (g *group) exchangeWithRecords(dst, src []datatype.Buffer, record int, passRecords func()) {
	votes := &g.run.votes
	if record < minRecord {
		g.alltoallv(dst, src)
		return
	}
	wereLong := 2*votes.count > g.size
	*votes = ownVote(src, record)
	if !wereLong {
		g.exchangeLong(dst, src, record, passRecords)
		return
	}
	votes.inStamps = true
	g.alltoallv(dst, src)
	votes.inStamps = false
}

// ownVote begins a call's count.
func ownVote(src []datatype.Buffer, record int) recordVotes {
	long := 0
	for i := range src {
		if !fitsRecord(src[i].Size(), record) {
			long++
		}
	}
	if 2*long < len(src) {
		return recordVotes{}
	}
	return recordVotes{own: mostlyLong, count: 1}
}

func (v *recordVotes) stamp() uint64 {
	if v.inStamps {
		return v.own
	}
	return 0
}

// note counts the vote in a record's first word, or in a message's stamp.
func (v *recordVotes) note(word uint64) {
	if word&mostlyLong != 0 {
		v.count++
	}
}

// exchangeLong sends and receives the blocks that do not fit a record of that many bytes. It passes
// the records once the first batch is under way, but before it waits for a block that may never come.
func (g *group) exchangeLong(dst, src []datatype.Buffer, record int, passRecords func()) {
	lastOfBatch := g.ahead(min(directBatchSize, g.size-1))
	g.eachPeer(func(to, from int) {
		if !fitsRecord(dst[from].Size(), record) {
			g.run.recvData(&dst[from], g.member(from))
		}
		if !fitsRecord(src[to].Size(), record) {
			g.run.sendData(&src[to], g.member(to))
		}
		if to == lastOfBatch {
			g.run.beside(passRecords)
		}
	})
}

func fitsRecord(length, record int) bool { return length <= record-recordHeader }

// putRecord writes the record of a block, of at most record bytes, and returns its length.
func (r *Runner) putRecord(room []byte, block *datatype.Buffer, record int) int {
	length := block.Size()
	binary.NativeEndian.PutUint64(room, uint64(length)|r.votes.own)
	binary.NativeEndian.PutUint32(room[8:], block.Type.Code)
	binary.NativeEndian.PutUint32(room[12:], block.Type.Size)
	if !fitsRecord(length, record) {
		return recordHeader
	}
	block.Pack(room[recordHeader:][:length], 0)
	return recordHeader + length
}

func lengthIn(record []byte) int { return int(binary.NativeEndian.Uint64(record) &^ mostlyLong) }

// cutRecord removes the first of some records, and returns it.
func cutRecord(records *[]byte, record int) []byte {
	n := recordHeader
	if length := lengthIn(*records); fitsRecord(length, record) {
		n += length
	}
	first := (*records)[:n]
	*records = (*records)[n:]
	return first
}

// takeRecord checks a rank's record against the block that this one expects, and stores any data in it.
func (r *Runner) takeRecord(block *datatype.Buffer, taken []byte, from int) {
	r.votes.note(binary.NativeEndian.Uint64(taken))
	length := lengthIn(taken)
	sent := datatype.Type{Code: binary.NativeEndian.Uint32(taken[8:]), Size: binary.NativeEndian.Uint32(taken[12:])}
	switch {
	case length > 0 && !sent.Matches(block.Type):
		r.lockAndFail(errBlockType(from, r.all.rank, sent, block.Type))
	case length != block.Size():
		r.lockAndFail(errBlockLength(from, r.all.rank, length, block.Size(), cmp.Or(int(block.Type.Size), r.call.Elem)))
	default:
		block.Unpack(taken[recordHeader:], 0)
	}
}
