package console

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

func TestOversizedJobIsRefused(t *testing.T) {
	near, far := net.Pipe()
	_ = near.SetDeadline(time.Now().Add(time.Minute))
	go func() { _, _ = io.Copy(io.Discard, far) }()
	code, err := Run(wire.NewConn(near), &wire.Submit{Environ: [][]byte{make([]byte, wire.MaxMessage)}})
	if code != 1 || err == nil || !strings.Contains(err.Error(), "exceeds the limit of 32 MiB") {
		t.Errorf("got %d, %v", code, err)
	}
}
