package stall

import (
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
)

func TestWhichGoroutinesWork(t *testing.T) {
	const park = "github.com/gompi-hpc/gompi/mpilib/internal/engine.(*Engine).park(0x1, {0x2, 0x3})\n\t/e/wait.go:9 +0x1\n"
	main := func(state, inner string) string {
		return "goroutine 1 [" + state + "]:\n" + inner + "main.main()\n\t/my app/main.go:10 +0x1d\n"
	}
	worker := func(state, inner string) string {
		return "goroutine 7 [" + state + "]:\n" + inner + "main.main.func1(...)\n\t/my app/main.go:20\n...5 frames elided...\n" +
			"created by main.main in goroutine 1\n\t/my app/main.go:19 +0x2\n"
	}
	listener := "goroutine 8 [select, 2 minutes]:\n" + park + "created by main.main in goroutine 1\n\t/my app/main.go:5 +0x2\n"
	library := "goroutine 9 [runnable]:\n" + park + "created by sync.(*WaitGroup).Go in goroutine 1\n\t/go/waitgroup.go:1 +0x2\n"
	blocked, joining := main("select", park), main("sync.WaitGroup.Wait", "")
	for name, c := range map[string]struct{ main, other, want string }{
		"main computes":                 {main("runnable", ""), "", "main.go:10"},
		"main sleeps":                   {main("sleep, 3 minutes, locked to thread", ""), "", "main.go:10"},
		"a worker computes":             {joining, worker("running", ""), "main.go:20"},
		"a worker writes a file":        {joining, worker("syscall", ""), "main.go:20"},
		"a worker computes beside main": {blocked, worker("runnable (scan)", ""), "main.go:20"},
		"a worker is in C":              {blocked, worker("syscall", "main._Cfunc_solve()\n\t_cgo_gotypes.go:4 +0x1\n"), "_cgo_gotypes.go:4"},
		"workers wait":                  {joining, worker("select", park), ""},
		"a heartbeat":                   {joining, worker("sleep", ""), ""},
		"a server":                      {blocked, worker("IO wait", ""), ""},
		"a reader of the terminal":      {blocked, worker("syscall", ""), ""},
	} {
		dump := strings.Join([]string{c.main, listener, library, c.other}, "\n")
		if got := workAmong(parseDump(dump), MainFunction); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// This checks the parser against the dumps of the Go release in use.
func TestWorkingSeesARealGoroutine(t *testing.T) {
	var stop atomic.Bool
	place, done := make(chan bool), make(chan struct{})
	go func() {
		defer close(done)
		_, file, line, _ := runtime.Caller(0)
		place <- SourceLine(file, line+1) == OwnSource()
		for !stop.Load() {
			continue
		}
	}()
	if !<-place {
		t.Error("OwnSource gave another line")
	}
	if source, working := Working(MainFunction); !working || !strings.HasPrefix(source, "goroutines_test.go:") {
		t.Errorf("with a goroutine in a loop: %q, %v", source, working)
	}
	stop.Store(true)
	<-done
}
