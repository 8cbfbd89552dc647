package shm

import (
	"sync/atomic"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const (
	slotSize   = 64
	inlineSize = 16 // a payload this short shares its header's slot
	maxPayload = 32 << 10
	// chunkSize is short enough that the reader of a long message starts early. One
	// frame of maxPayload takes about as long as an RTS and two of these.
	chunkSize = 16 << 10
)

// slot starts every frame. The reader polls mark, so a short message costs one
// cache miss: there is no index to read first.
type slot struct {
	mark   atomic.Uint32 // markOf(position) once the frame is complete
	sender uint32        // rank, plus isNotice if the frame is about a fast ring
	header transport.Header
	inline [inlineSize]byte
}

const isNotice = 1 << 31

func markOf(position uint64) uint32 { return uint32(position/slotSize) | 1<<31 }

func frameSize(length int) uint64 {
	if length <= inlineSize {
		return slotSize
	}
	return uint64(slotSize+length+slotSize-1) &^ (slotSize - 1)
}

// ring is one side's view of a queue of frames with one writer at a time and one
// reader. Positions count bytes, and never wrap.
type ring struct {
	data     []byte
	size     uint64         // a power of two
	consumed *atomic.Uint64 // shared: the reader has finished with everything before it

	position uint64 // of this side's next frame
	known    uint64 // consumed, as this side last read or wrote it
	writer   cache.Writer
}

func (r *ring) slot(position uint64) *slot {
	return (*slot)(unsafe.Pointer(&r.data[position&(r.size-1)]))
}

func (r *ring) payload(s *slot, length int) []byte {
	if length <= inlineSize {
		return s.inline[:length]
	}
	start := int(r.position&(r.size-1)) + slotSize
	return r.data[start : start+length]
}

// hasRoom counts the slot after the frame too, whose mark put may have to clear.
func (r *ring) hasRoom(length int) bool {
	end := r.position + frameSize(length) + slotSize
	if end-r.known > r.size {
		r.known = r.consumed.Load()
	}
	return end-r.known <= r.size
}

// put writes a frame for which there is room.
func (r *ring) put(sender uint32, sequence uint16, h *transport.Header, payload []byte) {
	s, next := r.slot(r.position), r.position+frameSize(len(payload))
	// An old payload may happen to look like the next frame's mark. Clearing it
	// only then saves taking that line away from the reader.
	if after := r.slot(next); after.mark.Load() == markOf(next) {
		after.mark.Store(0)
	}
	switch {
	case len(payload) == 8:
		*(*[8]byte)(s.inline[:]) = [8]byte(payload)
	case len(payload) > maxFastPayload:
		r.writer.Copy(r.payload(s, len(payload)), payload)
	default: // Copy is not inlined
		copy(r.payload(s, len(payload)), payload)
	}
	// Field by field, as h was just written: wider loads would wait for those stores.
	to := &s.header
	to.Context, to.Stamp = h.Context, h.Stamp
	to.Source, to.Tag = h.Source, h.Tag
	to.Type, to.Width = h.Type, h.Width
	to.Length = h.Length
	to.Kind, to.Lane = h.Kind, h.Lane
	s.sender, to.Sequence = sender, sequence
	s.mark.Store(markOf(r.position))
	r.position = next
	// The store of a mark waits for its line, so a burst goes faster if that is on its way.
	if ahead := next + writeAhead; len(payload) <= maxFastPayload && ahead-r.known < r.size {
		cache.WillWrite(unsafe.Pointer(r.slot(ahead)))
		if len(payload) > inlineSize {
			cache.WillWrite(unsafe.Pointer(r.slot(ahead - slotSize)))
		}
	}
}

const writeAhead = 8 * slotSize

// expectAnother asks for the lines of a next payload as long as the last. Programs repeat their
// lengths, so those lines leave the reader's cache while this rank waits or computes.
func (r *ring) expectAnother(length int) {
	const most = 4 << 10 // beyond twice this, a copy hides the wait for its lines
	if length <= 2*most && r.position+frameSize(length)-r.known < r.size {
		cache.WillWriteAll(r.payload(nil, min(length, most)))
	}
}

// peek returns the next frame's slot, or nil if it has not been written.
func (r *ring) peek() *slot {
	if s := r.slot(r.position); s.mark.Load() == markOf(r.position) {
		return s
	}
	return nil
}

// skip passes a frame, and reports whether it gave room back to the writer,
// which it does an eighth of the ring at a time.
func (r *ring) skip(length int) bool {
	r.position += frameSize(length)
	if r.position-r.known < r.size/8 {
		return false
	}
	r.known = r.position
	r.consumed.Store(r.position)
	return true
}
