package signals

import (
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// awaitSentinel returns the id of this process's child, once that has started cat and is not previous.
func awaitSentinel(t *testing.T, previous int) int {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		lists, _ := filepath.Glob("/proc/self/task/*/children")
		for _, list := range lists {
			text, _ := os.ReadFile(list)
			child := strings.TrimSpace(string(text))
			grandchild, _ := os.ReadFile("/proc/" + child + "/task/" + child + "/children")
			if pid, _ := strconv.Atoi(child); pid > 0 && pid != previous && len(grandchild) > 0 {
				return pid
			}
		}
	}
	t.Fatal("there is no sentinel")
	return 0
}

func TestSentinelOutlastsAnySignal(t *testing.T) {
	// A daemon catches these too, so that its children do not ignore them as it did under nohup.
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP, syscall.SIGINT)
	defer signal.Stop(caught)
	reported := make(chan os.Signal, len(ForRanks)+1)
	stop := StartSentinel(func(sig syscall.Signal) { reported <- sig })
	defer stop()
	pid := awaitSentinel(t, 0)
	for _, sig := range append([]os.Signal{syscall.SIGKILL}, ForRanks...) {
		if err := syscall.Kill(pid, sig.(syscall.Signal)); err != nil {
			t.Fatal(err)
		}
		pid = awaitSentinel(t, pid)
	}
	for _, want := range ForRanks {
		if len(reported) == 0 || <-reported != want {
			t.Fatalf("want signal %d to be reported next", want)
		}
	}
}
