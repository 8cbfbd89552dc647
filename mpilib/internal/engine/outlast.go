package engine

import (
	"context"
	"slices"
)

// Outlast makes [Engine.AwaitOutlasted] wait for peers.
func (e *Engine) Outlast(peers []int32) {
	e.outlasted.dropEnded()
	e.outlasted.e = e
	e.outlasted.peers = append(e.outlasted.peers, peers...)
}

// AwaitOutlasted waits, after Finish, until each peer given to Outlast has finished or died.
func (e *Engine) AwaitOutlasted(ctx context.Context) error {
	return e.Await(ctx, "Close", &e.outlasted)
}

// outlasted is the condition that some peers have ended.
type outlasted struct {
	e     *Engine
	peers []int32
}

func (o *outlasted) dropEnded() {
	o.peers = slices.DeleteFunc(o.peers, func(peer int32) bool { return o.e.PeerErr(int(peer)) != nil })
}

func (o *outlasted) Ready(bool) bool {
	o.dropEnded()
	for _, peer := range o.peers {
		o.e.watchPeer(o.e.peer(int(peer)))
	}
	return len(o.peers) == 0
}
