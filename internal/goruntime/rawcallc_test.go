//go:build cgo

package goruntime

import (
	"runtime"
	"testing"
	"unsafe"

	"github.com/gompi-hpc/gompi/internal/goruntime/testdata/deep"
)

func TestARawCallOfCRunsOnTheThreadsStack(t *testing.T) {
	calls := runtime.NumCgoCall()
	for n := int32(-3); n < 3; n++ {
		if got := RawCallC(deep.AddOne(), unsafe.Pointer(&n)); got != n+1 {
			t.Errorf("%d and one gave %d", n, got)
		}
	}
	if runtime.NumCgoCall() != calls {
		t.Error("the scheduler was told of the calls")
	}
}
