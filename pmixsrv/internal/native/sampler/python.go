package sampler

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/diag/unwind"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/probe"
)

// maxPySpies bounds the memory of the py-spy processes that run at once.
const maxPySpies = 8

// pythonFrames gives, for each look, its threads' Python frames, if it has any and py-spy is installed.
func pythonFrames(ctx context.Context, looks []*look) []map[int][]stall.Frame {
	frames := make([]map[int][]stall.Frame, len(looks))
	room := make(chan struct{}, min(runtime.NumCPU(), maxPySpies))
	var running sync.WaitGroup
	for i, l := range looks {
		if slices.ContainsFunc(l.threads, (*thread).runsPython) {
			room <- struct{}{}
			running.Go(func() {
				frames[i] = pythonFramesOf(ctx, l.pid)
				<-room
			})
		}
	}
	running.Wait()
	return frames
}

func (t *thread) runsPython() bool {
	return slices.ContainsFunc(t.stack.Frames, func(f unwind.Frame) bool { return isPython(f.Object) })
}

func pythonFramesOf(ctx context.Context, pid int) map[int][]stall.Frame {
	threads, _ := probe.PythonFrames(ctx, pid) // the native frames must do
	frames := map[int][]stall.Frame{}
	for _, t := range threads {
		if t.TID == 0 && (t.Name == "MainThread" || len(threads) == 1) {
			t.TID = pid
		}
		for _, f := range t.Frames[:min(len(t.Frames), maxFrames)] {
			frames[t.TID] = append(frames[t.TID], stall.Frame{Function: cut(f.Function), Source: cut(stall.SourceLine(f.File, f.Line))})
		}
	}
	return frames
}
