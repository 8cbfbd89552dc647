package memory

import (
	"errors"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
)

func TestConformance(t *testing.T) {
	transporttest.Run(t, Driver, func(address []byte) []byte {
		address[0]++ // all of it is the token
		return address
	})
}

// A rank may close between a peer's finding it and that peer's attaching it.
func TestALinkToARankThatHasJustClosedIsLost(t *testing.T) {
	ranks := transporttest.Open(t, Driver, 2)
	survivor, closed := ranks[0], ranks[1]
	closed.Close()
	survivor.Transport.(*Transport).attach(closed.Transport.(*Transport))
	if survivor.Send(1, nil) {
		t.Error("a closed rank took a frame")
	}
	survivor.Transport.Poll()
	if !errors.Is(survivor.Losses[1], transport.ErrEnded) {
		t.Errorf("the losses are %v", survivor.Losses)
	}
}
