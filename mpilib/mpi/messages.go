package mpi

import (
	"errors"
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

var (
	errGoexit        = errors.New("the function given to Main called runtime.Goexit")
	errNilComm       = invalid("the communicator is nil; Split and Create return nil to a rank that they leave out")
	errUnclaimed     = invalid("the message was not claimed")
	errOverlap       = invalid("out and in overlap")
	errRepeats       = invalid("the blocks of Indexed overlap, so the buffer cannot be received into")
	errRegionRepeats = invalid("the region at has blocks that overlap, so it cannot be written")
)

func invalid(format string, args ...any) error { return mpierr.Errorf(ErrInvalid, format, args...) }

func errBadRank(name string, rank, size int) error {
	switch rank {
	case AnySource:
		return invalid("%s cannot be AnySource", name)
	case NoRank:
		return invalid("%s cannot be NoRank", name)
	}
	return invalid("%s is %d, but the ranks are 0 to %d", name, rank, size-1)
}

func errBadTag(tag int) error {
	if tag == AnyTag {
		return invalid("the tag of a send cannot be AnyTag")
	}
	return invalid("tag is %d, but tags are 0 to %d", tag, math.MaxInt32)
}
