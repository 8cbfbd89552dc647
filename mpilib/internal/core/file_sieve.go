package core

import "slices"

// maxSievedStride is the distance between runs at which reading the gap costs about as much as a system call.
const maxSievedStride = 8 << 10

// A sieve serves short runs that lie close together from one long read. Writes
// have none: storing the gaps back would undo what others write there meanwhile.
type sieve struct {
	file   *File
	access FileAccess
	bytes  []byte
	start  int // of bytes, in the access's place
}

// read fills run from an offset in the place, and reports whether it has. It leaves any error to be found again.
func (s *sieve) read(run []byte, offset int) bool {
	place := s.access.Place
	strideIsLong := len(run) > maxSievedStride/max(place.Extent()/place.Size(), 1)
	if strideIsLong || offset < s.start || place.OneRun() {
		return false
	}
	if offset+len(run) > s.start+len(s.bytes) {
		length := min(place.Extent()-offset, stagingSize)
		s.bytes = slices.Grow(s.bytes[:0], length)[:length]
		n, _ := s.file.systemCall(s.bytes, s.access.Offset+int64(offset), false)
		s.bytes, s.start = s.bytes[:n], offset
	}
	return copy(run, s.bytes[offset-s.start:]) == len(run)
}
