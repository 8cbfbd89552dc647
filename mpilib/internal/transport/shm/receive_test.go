package shm

import "testing"

func TestAPollReadsOnOnlyWhileReceivesWait(t *testing.T) {
	const length = maxFastPayload + 8
	frames := func(bytes uint64) uint64 { return (bytes + frameSize(length) - 1) / frameSize(length) }
	for expects, want := range map[bool]uint64{false: frames(batch), true: frames(expectedBatch)} {
		n := newNode(t, 1)
		reader := n.ranks[0]
		for range 2 * frames(expectedBatch) {
			n.ranks[1].send(length)
		}
		reader.Expects = expects
		reader.Poll()
		if got := reader.got[1]; got != want {
			t.Errorf("with receives waiting %v, one poll delivered %d frames, want %d", expects, got, want)
		}
	}
}
