package engine

import (
	"slices"
	"testing"
)

func TestAPeerListAnswersAsItsSliceWould(t *testing.T) {
	regular := [][]int32{{}, {0}, {7}, {9, 2}, {0, 1, 2}, {4, 5, 6, 7}, {1, 4, 7, 10}, {10, 7, 4, 1}, {2, 1, 0}}
	all := slices.Concat(regular, [][]int32{{0, 2, 1}, {1, 4, 7, 11}, {0, 1, 4, 5}})
	for i, peers := range all {
		l := ListPeers(peers)
		if (l.listed == nil) != (i < len(regular)) || !slices.Equal(slices.Collect(l.All()), peers) {
			t.Errorf("%v is kept as %+v", peers, l)
		}
		for peer := range int32(15) {
			want := NoRank
			if slices.Contains(peers, peer) {
				want = slices.Index(peers, peer)
			}
			if l.RankOf(peer) != want || l.Index()(peer) != want {
				t.Errorf("%v: peer %d has rank %d and %d, want %d", peers, peer, l.RankOf(peer), l.Index()(peer), want)
			}
			from := slices.DeleteFunc(slices.Clone(peers), func(p int32) bool { return p < peer })
			if got := l.From(int(peer)); !slices.Equal(got, from) {
				t.Errorf("%v from %d on is %v", peers, peer, got)
			}
		}
		for j, other := range all {
			if l.Equal(ListPeers(other)) != (i == j) {
				t.Errorf("%v and %v are wrongly equal or unequal", peers, other)
			}
		}
	}
}
