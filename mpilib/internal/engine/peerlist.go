package engine

import (
	"iter"
	"slices"
)

// A PeerList gives the peer index of each rank of a communicator or group. It never changes.
// Indices at equal steps, such as a row or a column of a grid, take constant room. The zero value is empty.
type PeerList struct {
	listed              []int32 // nil if the indices are at equal steps
	size, first, stride int32
}

// FirstPeers returns the list in which each rank is its own peer index.
func FirstPeers(size int) PeerList { return PeerList{size: int32(size), stride: 1} }

// ListPeers returns the list of peers. The caller must not change them afterwards.
func ListPeers(peers []int32) PeerList {
	if len(peers) == 0 {
		return PeerList{}
	}
	l := PeerList{size: int32(len(peers)), first: peers[0], stride: 1}
	if len(peers) > 1 {
		l.stride = peers[1] - peers[0]
	}
	for rank := 1; rank < len(peers); rank++ {
		if l.stride == 0 || peers[rank]-peers[rank-1] != l.stride {
			return PeerList{listed: peers, size: l.size}
		}
	}
	return l
}

// Size returns the number of ranks.
func (l *PeerList) Size() int { return int(l.size) }

// At returns the peer index of a rank in [0, Size).
func (l *PeerList) At(rank int) int32 {
	if l.listed == nil {
		return l.first + int32(rank)*l.stride
	}
	return l.listed[rank]
}

// RankOf returns the rank of a peer, or NoRank. It searches only an irregular list.
func (l *PeerList) RankOf(peer int32) int {
	rank := -1
	if l.listed != nil {
		rank = slices.Index(l.listed, peer)
	} else if l.size > 0 && (peer-l.first)%l.stride == 0 {
		rank = int((peer - l.first) / l.stride)
	}
	if rank < 0 || rank >= l.Size() {
		return NoRank
	}
	return rank
}

// Index returns a RankOf for many calls.
func (l *PeerList) Index() func(peer int32) int {
	if l.listed == nil {
		return l.RankOf
	}
	ranks := make(map[int32]int, l.size)
	for rank, peer := range l.listed {
		ranks[peer] = rank
	}
	return func(peer int32) int {
		if rank, found := ranks[peer]; found {
			return rank
		}
		return NoRank
	}
}

// Equal reports whether two lists hold the same peers in the same order.
func (l *PeerList) Equal(other PeerList) bool {
	return l.size == other.size && l.first == other.first && l.stride == other.stride && slices.Equal(l.listed, other.listed)
}

// All yields the peers in rank order.
func (l *PeerList) All() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for rank := range l.Size() {
			if !yield(l.At(rank)) {
				return
			}
		}
	}
}

// From returns the peers whose index is least or more, in rank order.
func (l *PeerList) From(least int) (peers []int32) {
	if l.listed == nil && int(max(l.first, l.At(l.Size()-1))) < least {
		return nil
	}
	for peer := range l.All() {
		if int(peer) >= least {
			peers = append(peers, peer)
		}
	}
	return peers
}
