package conversation

import "testing"

// A site may upgrade gompid and keep its plugin. The server ignores a line that it cannot read, so every task would hang.
func TestTaskOfTheFirstReleasesPlugin(t *testing.T) {
	if task, err := ParseTask("task 3 99"); task != (Task{Rank: 3, PID: 99}) || err != nil {
		t.Errorf("got %+v, %v", task, err)
	}
	if task, err := ParseTask("exit 99 0"); err == nil {
		t.Errorf("another verb gave %+v", task)
	}
}
