//go:build cgo

package binding

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

// A Status is the address of an MPI_Status or of an array of them. It is 0 if the program ignores it.
//
// Its two private ints hold 63 bits of length in bytes, and whether it was cancelled.
type Status Address

func (s Status) at(i int) Status {
	if s == 0 {
		return 0
	}
	return s + Status(i*abi.statusSize)
}

func (s Status) field(offset int) Ref {
	if s == 0 {
		raise(errArg, "the status is MPI_STATUS_IGNORE")
	}
	return Ref{at: Address(s).plus(offset), width: 4}
}

func (s Status) length() (bytes int, cancelled bool) {
	low, high := uint32(s.field(abi.statusPrivate).get()), uint32(s.field(abi.statusPrivate+4).get())
	return int(high>>1)<<32 | int(low), high&1 != 0
}

func (s Status) setLength(bytes int, cancelled bool) {
	high := bytes >> 32 << 1
	if cancelled {
		high |= 1
	}
	s.field(abi.statusPrivate).set(bytes)
	s.field(abi.statusPrivate + 4).set(high)
}

// set describes a message. It leaves MPI_ERROR alone.
func (s Status) set(message core.Status, cancelled bool) {
	if s == 0 {
		return
	}
	source, tag := message.Source, message.Tag
	switch source {
	case core.NoRank:
		source = abi.procNull
	case core.AnySource:
		source = abi.anySource
	}
	if tag == core.AnyTag {
		tag = abi.anyTag
	}
	s.field(abi.statusSource).set(source)
	s.field(abi.statusTag).set(tag)
	s.setLength(message.Bytes, cancelled)
}

var (
	noMessage  = core.Status{Source: core.AnySource, Tag: core.AnyTag}
	fromNoRank = core.Status{Source: core.NoRank, Tag: core.AnyTag}
)

// setEmpty gives the status of a request that is null or inactive.
func (s Status) setEmpty() {
	s.set(noMessage, false)
	s.setError(0)
}

func (s Status) setError(code int) {
	if s != 0 {
		s.field(abi.statusError).set(code)
	}
}

// GetCount is MPI_Get_count.
func (c *Call) GetCount(s Status, datatype Handle, count Ref) {
	bytes, _ := s.length()
	switch size := datatypes.get(datatype).size; {
	case bytes == 0:
		count.set(0)
	case size == 0 || bytes%size != 0:
		count.set(abi.undefined)
	default:
		count.setCount(bytes / size)
	}
}

// GetElements is MPI_Get_elements.
func (c *Call) GetElements(s Status, datatype Handle, count Ref) {
	bytes, _ := s.length()
	elements, whole := datatypes.get(datatype).elementsIn(bytes)
	if !whole {
		elements = abi.undefined
	}
	count.setCount(elements)
}

// StatusSetElements is MPI_Status_set_elements.
func (c *Call) StatusSetElements(s Status, datatype Handle, count int) {
	checkCount(count)
	_, cancelled := s.length()
	s.setLength(datatypes.get(datatype).bytesOf(count), cancelled)
}

// TestCancelled is MPI_Test_cancelled.
func (c *Call) TestCancelled(s Status, flag Ref) {
	_, cancelled := s.length()
	flag.setBool(cancelled)
}

// StatusSetCancelled is MPI_Status_set_cancelled.
func (c *Call) StatusSetCancelled(s Status, cancelled bool) {
	bytes, _ := s.length()
	s.setLength(bytes, cancelled)
}

// StatusGetSource is MPI_Status_get_source.
func (c *Call) StatusGetSource(s Status, source Ref) { source.set(s.field(abi.statusSource).get()) }

// StatusSetSource is MPI_Status_set_source.
func (c *Call) StatusSetSource(s Status, source int) { s.field(abi.statusSource).set(source) }

// StatusGetTag is MPI_Status_get_tag.
func (c *Call) StatusGetTag(s Status, tag Ref) { tag.set(s.field(abi.statusTag).get()) }

// StatusSetTag is MPI_Status_set_tag.
func (c *Call) StatusSetTag(s Status, tag int) { s.field(abi.statusTag).set(tag) }

// StatusGetError is MPI_Status_get_error.
func (c *Call) StatusGetError(s Status, code Ref) { code.set(s.field(abi.statusError).get()) }

// StatusSetError is MPI_Status_set_error.
func (c *Call) StatusSetError(s Status, code int) { s.field(abi.statusError).set(code) }
