package cache

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestHandoverCopiesInAndOutOfTrials(t *testing.T) {
	var h Handover
	r, src := rand.New(rand.NewPCG(1, 1)), make([]byte, 100<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)
	for range 2 * trialEvery {
		piece := src[r.IntN(len(src)):]
		piece = piece[:len(piece)>>r.IntN(8)]
		dst := make([]byte, len(piece)+1)
		if h.Copy(dst, piece); !bytes.Equal(dst[:len(piece)], piece) || dst[len(piece)] != 0 {
			t.Fatalf("a copy of %d bytes went wrong", len(piece))
		}
	}
}
