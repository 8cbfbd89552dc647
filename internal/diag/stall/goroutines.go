package stall

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MainFunction is what the main goroutine of a program runs.
const MainFunction = "main.main"

// goroutine is one entry of a stack dump, the only place where Go tells a goroutine's state and creator.
type goroutine struct {
	state   string
	frames  []Frame // innermost first
	creator Frame
}

// dumpGoroutines returns the calling goroutine, followed by the others if all is set.
func dumpGoroutines(all bool) []goroutine {
	for size := 64 << 10; ; size *= 4 {
		text := make([]byte, size)
		if n := runtime.Stack(text, all); n < size {
			return parseDump(string(text[:n]))
		}
	}
}

func parseDump(text string) (all []goroutine) {
	for entry := range strings.SplitSeq(text, "\n\n") {
		lines := strings.Split(entry, "\n")
		_, state, _ := strings.Cut(lines[0], "[")
		if end := strings.IndexAny(state, ",]("); end >= 0 {
			state = state[:end]
		}
		g := goroutine{state: strings.TrimSpace(state)}
		for i := 2; i < len(lines) && g.creator.Function == ""; i++ {
			place, isPlace := strings.CutPrefix(lines[i], "\t")
			if !isPlace {
				continue
			}
			call, source := lines[i-1], parsePlace(place)
			if creator, created := strings.CutPrefix(call, "created by "); created {
				creator, _, _ = strings.Cut(creator, " ")
				g.creator = Frame{creator, source}
			} else {
				g.frames = append(g.frames, Frame{call[:max(strings.LastIndexByte(call, '('), 0)], source})
			}
		}
		all = append(all, g)
	}
	return all
}

// parsePlace reads "/path/file.go:12 +0x1d".
func parsePlace(place string) string {
	colon := strings.LastIndexByte(place, ':')
	digits, _, _ := strings.Cut(place[colon+1:], " ")
	line, _ := strconv.Atoi(digits) // line 0 is as good as any for a place that has none
	return SourceLine(place[:max(colon, 0)], line)
}

// source returns the innermost line of the program's own, or else the program's go statement, or "".
func (g goroutine) source() string {
	if own := slices.IndexFunc(g.frames, Frame.inProgram); own >= 0 {
		return g.frames[own].Source
	}
	if g.creator.inProgram() {
		return g.creator.Source
	}
	return ""
}

func (g goroutine) calls(part string) bool {
	return slices.ContainsFunc(g.frames, func(f Frame) bool { return strings.Contains(f.Function, part) })
}

func (g goroutine) computes() bool {
	inC := g.state == "syscall" && g.calls("._Cfunc_")
	return inC || g.state == "running" || g.state == "runnable" || g.state == "preempted" || strings.HasPrefix(g.state, "GC assist")
}

// OwnSource returns the program's line that the calling goroutine is in, or that started it, or "".
func OwnSource() string { return dumpGoroutines(false)[0].source() }

// Working reports whether the program has work of its own under way, and at which line. A rank
// that has is not blocked, whatever its other goroutines wait for. It stops the world for a moment.
// The main goroutine is the one that runs the function named main.
func Working(main string) (source string, working bool) {
	// One sample could catch a goroutine that has only been woken by the same tick as the caller.
	const looks = 3
	for i := range looks {
		if i > 0 {
			time.Sleep(time.Millisecond)
			runtime.Gosched()
		}
		source = workAmong(dumpGoroutines(true)[1:], main)
		if source == "" {
			return "", false
		}
	}
	return source, true
}

// workAmong returns the line of a goroutine that works, or "". Sleeping, or waiting for the network,
// is work only in the main goroutine: in any other it is how heartbeats and servers idle.
func workAmong(all []goroutine, main string) string {
	isMain := func(g goroutine) bool {
		return slices.ContainsFunc(g.frames, func(f Frame) bool { return f.Function == main })
	}
	mainWaits := slices.ContainsFunc(all, func(g goroutine) bool { return isMain(g) && g.calls("/mpilib/internal/engine.") })
	for _, g := range all {
		works := g.computes() || g.state == "syscall" && !mainWaits
		if isMain(g) {
			works = works || g.state == "syscall" || g.state == "sleep" || g.state == "IO wait"
		}
		if source := g.source(); works && source != "" {
			return source
		}
	}
	return ""
}
