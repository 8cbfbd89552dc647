package coll

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

func errOverlap(running signature.Kind) error {
	return mpierr.Errorf(mpierr.ErrInvalid,
		"%v is still running on this communicator; wait for it, or give each goroutine its own with Dup", running)
}

func errCancelled(name string, cause error) error {
	return mpierr.Errorf(mpierr.ErrRevoked, "%w in the middle of %s, which revokes the communicator", cause, name)
}

func errBlockLength(sender, receiver, sent, expected, elem int) error {
	unit := "elements"
	if sent%elem != 0 {
		unit, elem = "bytes", 1
	}
	return mpierr.Errorf(mpierr.ErrMismatch, "ranks disagree on a length: rank %d sends %d %s, but rank %d expects %d from it",
		sender, sent/elem, unit, receiver, expected/elem)
}

func errBlockType(sender, receiver int, sent, expected datatype.Type) error {
	return mpierr.Errorf(mpierr.ErrMismatch, "ranks disagree on an element type: rank %d sends %v, but rank %d expects %v from it",
		sender, sent, receiver, expected)
}
