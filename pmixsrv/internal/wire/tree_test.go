package wire

import (
	"slices"
	"testing"
)

func TestHopsBetweenNeighboursReachEveryNode(t *testing.T) {
	const nodes, longestPath = 300, 6
	for from := range nodes {
		for to := range nodes {
			for at, hops := from, 0; at != to; hops++ {
				next := NextHop(at, to)
				if hops == longestPath || !slices.Contains(Neighbours(at, nodes), next) {
					t.Fatalf("from %d to %d: hop %d goes from %d to %d", from, to, hops, at, next)
				}
				at = next
			}
		}
	}
}
