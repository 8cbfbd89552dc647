package coll

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Sparse all-to-all, a form of the nonblocking consensus (NBX): a rank sends its blocks, and
// enters a barrier once their receivers have acknowledged them. A receiver acknowledges a block
// when it has claimed it, which needs no room. After the barrier every rank holds a claim on all
// its blocks, and receives them straight to their places, in rank order.
//
// Applies: to AppendAlltoallSparse.
// Cost: 2kα + nβ for k partners, and a barrier.

// A claim matches any rank, so its tag must be one that no other message can have, and a
// digest would only make that likely. The barrier, which does use the digest, keeps ranks that
// disagree from their results. It also keeps a rank from being two calls ahead of another,
// so two tags in turn keep the blocks of successive calls apart.
const (
	ackTag         = 0
	evenBlockTag   = 1
	oddBlockTag    = 2
	firstDigestTag = 3
)

var errClaimsOver = errors.New("every block has been claimed")

// An inbox claims and acknowledges the blocks of a sparse all-to-all. The engine drives it, so
// it goes on while its rank waits in the barrier. It is guarded by the engine's lock.
type inbox struct {
	comm    *engine.Comm
	tag     int               // of the running call's blocks, or else of the last call's
	waiting *engine.Request   // the claim of the next block
	claims  []*engine.Request // each holds a block
	acks    []transfer
}

// AlltoallSparse sends the blocks of src, which are not empty and have a rank each. It stores what
// comes, in rank order, to the memory that room returns, and returns those blocks. Elements have elem bytes.
func (r *Runner) AlltoallSparse(elem int, src []Block, room Room) []Block {
	r.e.Lock()
	r.sequence.inbox.open(r.comm)
	sends := r.sendBlocks(src)
	r.e.Unlock()

	r.wait() // for the acknowledgements
	r.Step(&Call{Signature: signature.Signature{Kind: signature.Barrier}})

	r.e.Lock()
	claims, acks := r.sequence.inbox.close()
	r.e.Unlock()
	r.pending = append(append(r.pending, sends...), acks...)

	var received []Block
	if r.Err() == nil {
		received = r.receiveBlocks(elem, claims, r.ownBlock(src), room)
	} else {
		r.discard(claims)
	}
	r.wait()
	return received
}

// sendBlocks starts the receives of the acknowledgements, for [Runner.wait]. It returns the
// sends, since a long one ends only after the barrier. The engine's lock is held.
func (r *Runner) sendBlocks(src []Block) []transfer {
	sends := make([]transfer, 0, len(src))
	for _, b := range src {
		if b.Rank == r.all.rank {
			continue
		}
		ack := r.comm.PostRecv(engine.Collective, &datatype.Buffer{}, b.Rank, ackTag)
		r.pending = append(r.pending, transfer{request: ack, peer: b.Rank})
		send := r.comm.PostSend(engine.Collective, &datatype.Buffer{Bytes: b.Bytes}, b.Rank, r.sequence.inbox.tag, uint64(b.Count), 0)
		sends = append(sends, transfer{request: send, peer: b.Rank, want: -1})
	}
	return sends
}

// ownBlock returns what this rank sends to itself, which may be empty.
func (r *Runner) ownBlock(src []Block) Block {
	for _, b := range src {
		if b.Rank == r.all.rank {
			return b
		}
	}
	return Block{}
}

// receiveBlocks gives each block its place, and starts its receive.
func (r *Runner) receiveBlocks(elem int, claims []*engine.Request, own Block, room Room) []Block {
	received := make([]Block, 0, len(claims)+1)
	total := own.Count
	if own.Count > 0 {
		received = append(received, own)
	}
	for _, claim := range claims {
		b := Block{Rank: claim.Status.Source, Count: int(claim.Status.Stamp)}
		received = append(received, b)
		total += b.Count
	}
	slices.SortFunc(received, func(a, b Block) int { return cmp.Compare(a.Rank, b.Rank) })
	slices.SortFunc(claims, func(a, b *engine.Request) int { return cmp.Compare(a.Status.Source, b.Status.Source) })

	rest := room(total)
	for i := range received {
		b := &received[i]
		n := b.Count * elem
		b.Bytes, rest = rest[:n], rest[n:]
		if b.Rank == r.all.rank {
			copy(b.Bytes, own.Bytes)
			continue
		}
		r.receiveClaimed(claims[0], b)
		claims = claims[1:]
	}
	return received
}

func (r *Runner) receiveClaimed(claim *engine.Request, b *Block) {
	r.e.Lock()
	defer r.e.Unlock()
	claim.Receive(datatype.Buffer{Bytes: b.Bytes})
	r.pending = append(r.pending, transfer{request: claim, peer: b.Rank, want: len(b.Bytes)})
}

// discard drops the blocks of a call that has failed.
func (r *Runner) discard(claims []*engine.Request) {
	r.e.Lock()
	defer r.e.Unlock()
	for _, claim := range claims {
		_ = claim.Discard() // the call has its error already
	}
}

// open begins a call.
func (in *inbox) open(comm *engine.Comm) {
	in.comm = comm
	if in.tag == evenBlockTag {
		in.tag = oddBlockTag
	} else {
		in.tag = evenBlockTag
	}
	in.claimNext()
}

func (in *inbox) claimNext() {
	in.waiting = in.comm.PostClaim(engine.Collective, engine.AnySource, in.tag)
	in.waiting.OnDone(in)
}

// Completed implements [engine.Completer].
func (in *inbox) Completed(claim *engine.Request) {
	in.waiting = nil
	if claim.Err != nil { // a death or a revocation, which the call's own waits meet too
		claim.Release()
		return
	}
	in.claims = append(in.claims, claim)
	sender := claim.Status.Source
	ack := in.comm.PostSend(engine.Collective, &datatype.Buffer{}, sender, ackTag, 0, 0)
	in.acks = append(in.acks, transfer{request: ack, peer: sender, want: -1})
	in.claimNext()
}

// close ends a call. What it returns lasts until the next.
func (in *inbox) close() (claims []*engine.Request, acks []transfer) {
	// The engine runs callbacks before it lets go of its lock, so this claim has no message.
	if in.waiting != nil {
		in.waiting.OnDone(nil)
		in.waiting.Abandon(errClaimsOver)
		in.waiting.Release()
		in.waiting = nil
	}
	claims, acks = in.claims, in.acks
	in.claims, in.acks = claims[:0], acks[:0]
	return claims, acks
}
