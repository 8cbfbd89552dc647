package stall

import (
	"cmp"
	"fmt"
	"path"
	"runtime"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// maxStacks bounds the different stacks in one rank's answer.
const maxStacks = 32

// Frame is one call in a stack.
type Frame struct {
	Function string `json:"function"`
	Source   string `json:"source"` // FILE:LINE, if that is known
}

// Stack is a stack that some goroutines share, or some threads of ranks on another MPI, innermost call first.
type Stack struct {
	Ranks      string  `json:"ranks,omitempty"`
	Goroutines int     `json:"goroutines"`
	Threads    int     `json:"threads,omitempty"`
	Frames     []Frame `json:"frames"`
}

// SourceLine gives a place in a program as reports show it.
func SourceLine(file string, line int) string {
	if file == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", path.Base(file), line)
}

// goroutineStacks returns the stacks that run the program's own code, from the
// call with which each left that code.
func goroutineStacks() []Stack {
	var records []runtime.StackRecord
	n, enough := runtime.NumGoroutine(), false
	for !enough {
		records = make([]runtime.StackRecord, n+16)
		n, enough = runtime.GoroutineProfile(records)
	}
	counts := map[runtime.StackRecord]int{}
	for _, record := range records[:n] {
		counts[record]++
	}
	var stacks []Stack
	for record, count := range counts {
		frames := framesOf(record)
		if own := slices.IndexFunc(frames, Frame.inProgram); own >= 0 {
			stacks = append(stacks, Stack{Goroutines: count, Frames: frames[max(own-1, 0):]})
		}
	}
	// The main goroutine goes first, so that it is never cut.
	if i := slices.IndexFunc(stacks, Stack.isMain); i > 0 {
		stacks[0], stacks[i] = stacks[i], stacks[0]
	}
	return stacks[:min(len(stacks), maxStacks)]
}

func framesOf(record runtime.StackRecord) []Frame {
	var frames []Frame
	for all, more := runtime.CallersFrames(record.Stack()), true; more; {
		var f runtime.Frame
		f, more = all.Next()
		if f.Function != "runtime.main" && f.Function != "runtime.goexit" {
			frames = append(frames, Frame{f.Function, SourceLine(f.File, f.Line)})
		}
	}
	return frames
}

func (s Stack) isMain() bool {
	return slices.ContainsFunc(s.Frames, func(f Frame) bool { return f.Function == MainFunction })
}

// programSource returns the innermost line of the program's own in the first stack.
func programSource(stacks []Stack) string {
	if len(stacks) == 0 {
		return ""
	}
	return stacks[0].Frames[slices.IndexFunc(stacks[0].Frames, Frame.inProgram)].Source
}

// mergeStacks joins equal stacks across ranks, the rarest last.
func mergeStacks(ranks []Rank) []Stack {
	type merged struct {
		Stack
		ranks []int
	}
	var all []*merged
	byFrames := map[string]*merged{}
	for _, r := range ranks {
		if r.State == nil {
			continue
		}
		for _, s := range r.State.Stacks {
			key := fmt.Sprint(s.Frames)
			m := byFrames[key]
			if m == nil {
				m = &merged{Stack: Stack{Frames: s.Frames}}
				byFrames[key], all = m, append(all, m)
			}
			m.Goroutines += s.Goroutines
			m.Threads += s.Threads
			m.ranks = append(m.ranks, r.Rank)
		}
	}
	slices.SortStableFunc(all, func(a, b *merged) int { return cmp.Compare(len(b.ranks), len(a.ranks)) })
	var stacks []Stack
	for _, m := range all {
		m.Ranks = rankset.Format(m.ranks)
		stacks = append(stacks, m.Stack)
	}
	return stacks
}
