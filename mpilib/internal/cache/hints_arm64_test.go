//go:build !race

package cache

import (
	"testing"
	"time"
)

// Only the least time is checked, which a slow machine cannot miss.
func TestAPauseTakesTime(t *testing.T) {
	const pauses, least = 10_000, 10 * time.Nanosecond
	start := time.Now()
	for range pauses {
		Pause()
	}
	if took := time.Since(start); took < pauses*least {
		t.Errorf("%d pauses took %v", pauses, took)
	}
}
