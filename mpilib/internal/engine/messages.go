package engine

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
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
	ErrNoSenderLeft = Errorf(ErrRankFailed, "every other rank has already finished or failed, so no message can come")

	errNoTransport = errors.New("the two ranks have no transport in common; check GOMPI_TRANSPORT")
	errNoSegments  = errors.New("shared memory is not in use")
)

func unitOf(t Type) (name string, width int) {
	if t.Size > 1 {
		return "elements", int(t.Size)
	}
	return "bytes", 1
}

func tooShort(st Status, room int, t Type) error {
	unit, width := unitOf(t)
	return Errorf(ErrMismatch, "lengths differ: rank %d sent %d %s where %d were expected", st.Source, st.Bytes/width, unit, room/width)
}

func truncated(st Status, room int, t Type) error {
	unit, width := unitOf(t)
	return Errorf(ErrTruncated, "message truncated: rank %d sent %d %s with tag %d, but the buffer holds %d; enlarge it or use AppendRecv",
		st.Source, st.Bytes/width, unit, st.Tag, room/width)
}

func wrongType(st Status, t Type) error {
	return Errorf(ErrType, "element types differ: rank %d sent %v with tag %d, but the buffer holds %v", st.Source, st.Type, st.Tag, t)
}

func revokedBy(rank int, text string) error {
	return Errorf(ErrRevoked, "communicator revoked by rank %d: %s", rank, text)
}

func revokedByMismatch(text string) error {
	return Errorf(errors.Join(ErrRevoked, ErrMismatch), "%s", text)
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
	return Errorf(errors.Join(reasons...), "%s", strings.Join(texts, "; "))
}
