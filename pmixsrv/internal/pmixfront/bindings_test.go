package pmixfront

import (
	"os"
	"testing"
)

// askForJobInfo has rank 0 ask, on a node that also has rank 1.
func askForJobInfo(c *client) (b *bindings, waits bool) {
	c.server.Do(func() {
		(&request{client: c}).awaitBindings()
		b = &c.front.stateOf(c.rank.Job()).bindings
		waits = len(b.waiting) > 0
	})
	return b, waits
}

func TestInitDoesNotWaitForARankThatHasExited(t *testing.T) {
	c := startClient(t)
	c.server.Exited(1, 0)
	if _, waits := askForJobInfo(c); waits {
		t.Error("rank 0 waits for a rank that exited before it came")
	}
}

func TestInitStopsWaitingWhenTheOtherRankExits(t *testing.T) {
	c := startClient(t)
	b, waits := askForJobInfo(c)
	if !waits {
		t.Fatal("rank 0 did not wait for a rank that may yet come")
	}
	c.server.Exited(1, 0)
	c.server.Do(func() {
		if len(b.waiting) > 0 {
			t.Error("rank 0 still waits")
		}
	})
}

// A DVM's daemon outlives the job, so the timer still fires.
func TestJobThatEndsDuringInitLeavesNoDirectory(t *testing.T) {
	c := startClient(t)
	b, _ := askForJobInfo(c)
	c.server.Close()
	c.server.Do(func() { c.front.readBindings(c.rank.Job(), b) })
	if left := must(os.ReadDir(c.server.Files.TempDir)); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
