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
		h.Copy(dst, piece)
		if !bytes.Equal(dst[:len(piece)], piece) || dst[len(piece)] != 0 {
			t.Fatalf("a copy of %d bytes went wrong", len(piece))
		}
	}
}

func TestCopiesMadeElsewhereBringTheNextTrial(t *testing.T) {
	var h Handover
	dst, src := make([]byte, handoverFrom), make([]byte, handoverFrom)
	for range 2 * trialCopies {
		if n := h.PlainCopies(len(src)); n != 0 {
			t.Fatalf("%d plain copies are allowed during a trial", n)
		}
		h.Copy(dst, src)
	}
	h.classOf(len(src)).past = false // whatever the trial has measured
	allowed := h.PlainCopies(len(src))
	h.Count(len(src), allowed-1)
	if n := h.PlainCopies(len(src)); allowed != trialEvery-2*trialCopies || n != 1 {
		t.Errorf("%d plain copies are allowed after a trial, and %d after all but one", allowed, n)
	}
	h.Count(len(src), 1)
	if n := h.PlainCopies(len(src)); n != 0 {
		t.Errorf("%d plain copies are allowed when a trial is due", n)
	}
}
