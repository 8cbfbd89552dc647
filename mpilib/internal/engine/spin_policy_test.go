package engine

import (
	"testing"
	"time"
)

func settledPolicy() *spinPolicy {
	s := new(spinPolicy)
	for range 2 * maxWaitsCounted {
		s.noteWait()
	}
	return s
}

// actionsUntilPark counts what a waiter does if it asks once in each step of time.
func actionsUntilPark(s *spinPolicy, step time.Duration) (counts map[action]int, parkedAfter time.Duration) {
	counts = map[action]int{}
	period := idleFrom(0)
	for now := time.Duration(0); ; now += step {
		next := s.next(&period, now, false)
		if next == stopSpinning {
			return counts, now
		}
		counts[next]++
	}
}

func TestAWaiterWithItsOwnCPUPollsThenYieldsThenParks(t *testing.T) {
	counts, after := actionsUntilPark(settledPolicy(), time.Microsecond)
	if after != 4041*time.Microsecond || counts[yieldToThreads] != 403 { // after 20, 30, ... 4040 µs
		t.Errorf("it yielded to threads %d times, and parked after %v", counts[yieldToThreads], after)
	}
	if counts[yieldToGoroutines] != 6 { // after 100, 200, 400, 800, 1600 and 3200 µs
		t.Errorf("it yielded to goroutines %d times", counts[yieldToGoroutines])
	}
}

func TestAWaiterParksSoonAfterALink(t *testing.T) {
	s := settledPolicy()
	s.noteLink()
	for waits := range waitsToSpin + 1 {
		if s.linking() != (waits < waitsToSpin) {
			t.Errorf("after %d waits, linking is %v", waits, s.linking())
		}
		s.noteWait()
	}
	if _, after := actionsUntilPark(s, time.Microsecond); after != 241*time.Microsecond {
		t.Errorf("it parked after %v", after)
	}
}

func TestACrowdedWaiterYieldsAtOnceAndCountsYieldsAsWellAsTime(t *testing.T) {
	s := settledPolicy()
	s.noteYield(time.Millisecond)
	counts, _ := actionsUntilPark(s, time.Second)
	if yields := counts[yieldToThreads] + counts[yieldToGoroutines]; counts[keepPolling] > 0 || yields != maxWaitsCounted+1 {
		t.Errorf("it polled %d times and yielded %d", counts[keepPolling], yields)
	}
}

func TestAWaiterYieldsToAGoroutineThatWantsToRun(t *testing.T) {
	period := idleFrom(0)
	if next := settledPolicy().next(&period, 0, true); next != yieldToGoroutines {
		t.Errorf("its action is %d", next)
	}
}

func TestOneSlowYieldMeansCrowdedAndOnlyManyMeanTakingTurns(t *testing.T) {
	s := new(spinPolicy)
	for slow := 1; slow <= slowYieldsToPull; slow++ {
		s.noteYield(slowYield + 1)
		if !s.crowded || s.takesTurns() != (slow == slowYieldsToPull) {
			t.Fatalf("after %d slow yields: %+v", slow, s)
		}
	}
	for quick := 1; quick <= quickYieldsToTrust; quick++ {
		s.noteYield(slowYield)
		if s.crowded != (quick < quickYieldsToTrust) {
			t.Fatalf("after %d quick yields: %+v", quick, s)
		}
	}
	if s.takesTurns() {
		t.Error("it still takes turns")
	}
}

func TestALoopOfTestsYieldsNowAndThen(t *testing.T) {
	s, counts := new(spinPolicy), map[action]int{}
	for range 4 * testsPerYield {
		next, _ := s.afterIdleTest()
		counts[next]++
	}
	if counts[yieldToThreads] != 2 || counts[yieldToGoroutines] != 2 {
		t.Errorf("its actions are %v", counts)
	}
}
