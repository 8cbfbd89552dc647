package stall

import (
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

var libraryPrefixes = []string{
	"github.com/gompi-hpc/gompi/mpilib/", "github.com/gompi-hpc/gompi/internal/", "golang.org/x/sys/",
}

var mainModule = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Path
	}
	return ""
})

// inProgram is false for the standard library, whose import paths have no dot in their first element, and for gompi.
func (f Frame) inProgram() bool {
	if strings.Contains(f.Source, "_test.go:") {
		return true
	}
	if slices.ContainsFunc(libraryPrefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) }) {
		return false
	}
	first, _, nested := strings.Cut(f.Function, "/")
	if !nested {
		first, _, _ = strings.Cut(first, ".")
	}
	module, _, _ := strings.Cut(mainModule(), "/")
	return first == "main" || first == module || strings.Contains(first, ".")
}

// CallSite returns the innermost of the calls that is the program's own.
func CallSite(callers []uintptr) (file string, line int) {
	frames := runtime.CallersFrames(callers)
	for more := len(callers) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if (Frame{f.Function, SourceLine(f.File, f.Line)}).inProgram() {
			return f.File, f.Line
		}
	}
	return "", 0
}
