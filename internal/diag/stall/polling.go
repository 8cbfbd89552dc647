package stall

import (
	"regexp"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Loop is how a rank polls.
type Loop struct {
	Gap    time.Duration // the mean time outside the library between two tests
	Busy   bool          // the process uses more CPU time than sleeping between tests explains
	InMain bool          // the main goroutine makes tests
}

const (
	// spinningGap is the longest Gap of a loop that does nothing but test.
	spinningGap = 150 * time.Nanosecond
	// ShortestSleep is less than any sleep takes.
	ShortestSleep = 2 * time.Microsecond
)

// Spins reports whether the loop does nothing but test.
func (l Loop) Spins() bool { return l.Gap <= spinningGap }

// yieldingGap is the longest Gap of a loop that also calls runtime.Gosched.
func yieldingGap() time.Duration {
	if runtime.GOMAXPROCS(0) > 1 {
		return 25 * time.Microsecond // each call may wake an idle thread
	}
	return 2 * time.Microsecond
}

var testFunction = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`/mpilib/(mpi|internal/core)\.(Request\.Ready|\(\*Parts\)\.Arrived|\(\*Comm\)\.(Iprobe|Iclaim|TryProbe|TryClaim))$`)
})

func (g goroutine) tests() bool {
	return slices.ContainsFunc(g.frames, func(f Frame) bool { return testFunction().MatchString(f.Function) })
}

func (g goroutine) isIn(function string) bool {
	return slices.ContainsFunc(g.frames, func(f Frame) bool { return f.Function == function })
}

func (g goroutine) yields() bool { return g.isIn("runtime.Gosched") && !g.tests() && g.source() != "" }

// WorkingBeside is Working for a process whose ranks poll in the given loops, one for each rank
// that does. Polling is no work, and neither is sleeping between polls.
//
// Stacks alone cannot tell: Go stops a goroutine at its next call, so one that computes for
// microseconds between tests is nearly always found inside a test. The loop's Gap shows that work.
func WorkingBeside(loops []Loop, main string) (source string, working bool) {
	if len(loops) == 0 {
		return Working(main)
	}
	var looks [5][]goroutine
	longestIdleGap := spinningGap
	for i := range looks {
		time.Sleep(time.Millisecond << i) // on a crowded node the loop may not have run yet
		runtime.Gosched()
		looks[i] = dumpGoroutines(true)[1:]
		if slices.ContainsFunc(looks[i], goroutine.yields) {
			longestIdleGap = yieldingGap() * time.Duration(len(loops)) // the ranks take turns
		}
	}
	slow := slices.DeleteFunc(slices.Clone(loops), func(l Loop) bool { return l.Gap <= longestIdleGap })
	// A rank that spins would explain the CPU time of the whole process.
	if len(slow) == len(loops) && slices.ContainsFunc(slow, func(l Loop) bool { return l.Busy && l.Gap > ShortestSleep }) {
		return "", true
	}
	for _, all := range looks {
		source = workAmong(withoutPollers(all, len(loops)-len(slow), slow, main), main)
		if source == "" {
			return "", false
		}
	}
	return source, true
}

// withoutPollers drops the goroutines that spinning ranks and slow loops account for.
// It goes by their number, since a stack does not say which rank it belongs to.
func withoutPollers(all []goroutine, spinning int, slow []Loop, main string) (rest []goroutine) {
	sleepingMains := 0
	for _, l := range slow {
		if l.InMain {
			sleepingMains++
		}
	}
	for _, g := range all {
		switch spins, sleeps := g.tests() || g.yields(), g.isIn("time.Sleep"); {
		case spins && (len(slow) == 0 || spinning > 0):
			spinning--
		case sleeps && !g.isIn(main):
		case sleeps && sleepingMains > 0:
			sleepingMains--
		default:
			rest = append(rest, g)
		}
	}
	return rest
}
