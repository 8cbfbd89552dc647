package engine

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

func (e *PeerError) Error() string {
	who := fmt.Sprintf("rank %d", e.ID.Rank)
	if e.Foreign {
		who += " of job " + e.ID.Job
	}
	if e.Host != "" {
		who += " on " + e.Host
	}
	switch e.Fate {
	case Finished:
		return who + " has already finished, and made no matching call"
	case ClosedComm:
		return who + " has closed the communicator, and made no matching receive"
	case Unreachable:
		if e.Foreign && errors.Is(e.Cause, syscall.ECONNREFUSED) {
			return who + " refuses connections; its job has probably ended"
		}
		return fmt.Sprintf("cannot reach %s: %v", who, e.Cause)
	default:
		return fmt.Sprintf("%s has failed: %v", who, e.Cause)
	}
}

var (
	// ErrNoSenderLeft ends a wait for a message from any source.
	ErrNoSenderLeft = mpierr.Errorf(mpierr.ErrRankFailed, "every other rank has already finished or failed, so no message can come")

	errNoTransport  = errors.New("the two ranks have no transport in common; check GOMPI_TRANSPORT")
	errUnaskedBytes = errors.New("it sent bytes that were not asked for")
	errNoSegments   = errors.New("shared memory is not in use")
)

func unitOf(t datatype.Type) (name string, width int) {
	if t.Size > 1 {
		return "elements", int(t.Size)
	}
	return "bytes", 1
}

func tooShort(st Status, room int, t datatype.Type) error {
	unit, width := unitOf(t)
	return mpierr.Errorf(mpierr.ErrMismatch, "lengths differ: rank %d sent %d %s where %d were expected", st.Source, st.Bytes/width, unit, room/width)
}

func truncated(st Status, room int, t datatype.Type) error {
	unit, width := unitOf(t)
	return mpierr.Errorf(mpierr.ErrTruncated, "message truncated: rank %d sent %d %s with tag %d, but the buffer holds %d; enlarge it or use AppendRecv",
		st.Source, st.Bytes/width, unit, st.Tag, room/width)
}

func wrongType(st Status, t datatype.Type) error {
	return mpierr.Errorf(mpierr.ErrType, "element types differ: rank %d sent %v with tag %d, but the buffer holds %v", st.Source, st.Type, st.Tag, t)
}

func revokedBy(rank int, text string) error {
	return mpierr.Errorf(mpierr.ErrRevoked, "communicator revoked by rank %d: %s", rank, text)
}

func errGivenUpBy(rank int) error {
	return mpierr.Errorf(mpierr.ErrRevoked, "rank %d cannot use the communicator after an earlier failure", rank)
}

func revokedByMismatch(text string) error {
	return mpierr.Errorf(errors.Join(mpierr.ErrRevoked, mpierr.ErrMismatch), "%s", text)
}

// dialFailure puts each transport's reason on one line.
func dialFailure(reasons []error) error {
	if len(reasons) == 0 {
		return errNoTransport
	}
	texts := make([]string, len(reasons))
	for i, err := range reasons {
		texts[i] = err.Error()
	}
	return mpierr.Errorf(errors.Join(reasons...), "%s", strings.Join(texts, "; "))
}
