package stall

import (
	"runtime"
	"strings"
	"testing"
)

func TestAPanicInTheStandardLibraryIsPlacedInTheProgram(t *testing.T) {
	var wantFile string
	var wantLine int
	defer func() {
		var callers [32]uintptr
		file, line := CallSite(callers[:runtime.Callers(2, callers[:])])
		if recover() == nil || file != wantFile || line != wantLine+1 {
			t.Errorf("got %s:%d, want %s:%d", file, line, wantFile, wantLine+1)
		}
	}()
	_, wantFile, wantLine, _ = runtime.Caller(0)
	t.Log(strings.Repeat("x", -wantLine))
}
