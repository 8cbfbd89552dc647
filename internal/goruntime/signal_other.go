//go:build !amd64 && !arm64

package goruntime

import (
	"errors"
	"syscall"
)

// DivertSignal has no handler for this processor.
func DivertSignal(syscall.Signal, int) error { return errors.ErrUnsupported }
