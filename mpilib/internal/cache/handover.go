package cache

import (
	"math/bits"
	"time"
)

const (
	handoverFrom = 2 << 10 // below this, waiting for memory costs more than it can save
	sizeClasses  = 6
	trialEvery   = 256 // copies
	trialCopies  = 4   // of each kind
)

// A Handover copies data into shared memory that another processor is about to
// read, and has read before. If the two share a cache, a plain copy is fastest.
// If not, a plain copy must first take each line back from the reader, and
// [CopyPast] is several times as fast. Nothing tells a virtual machine which
// holds, and it changes, so a Handover times both now and then.
//
// The zero value is ready. It is not safe for concurrent use.
type Handover struct {
	classes [sizeClasses]handoverClass
}

type handoverClass struct {
	copies int
	best   [2]time.Duration // per MiB in the latest trial: plain, then past
	past   bool
}

var epoch = time.Now()

// Copy copies all of src to dst, which must not overlap it.
func (h *Handover) Copy(dst, src []byte) {
	if len(src) < handoverFrom {
		copy(dst[:len(src)], src)
		return
	}
	c := h.classOf(len(src))
	n := c.copies
	c.copies = (n + 1) % trialEvery
	if n >= 2*trialCopies {
		copyEither(dst, src, c.past)
		return
	}
	kind, start := n/trialCopies, time.Since(epoch)
	copyEither(dst, src, kind == 1)
	cost := (time.Since(epoch) - start) << 20 / time.Duration(len(src))
	if n%trialCopies == 0 || cost < c.best[kind] {
		c.best[kind] = cost
	}
	// The reader pays more for what went past the cache, so that must win clearly:
	// it measures up to 2.5 times as fast where it loses, and from 3.5 times where it wins.
	c.past = c.best[0] > 3*c.best[1]
}

func (h *Handover) classOf(length int) *handoverClass {
	return &h.classes[min(bits.Len(uint(length/handoverFrom)), sizeClasses)-1]
}

// PlainCopies returns how many of the next copies of a length would be plain and untimed.
// A caller that makes some of those itself says so with [Handover.Count].
func (h *Handover) PlainCopies(length int) int {
	if length < handoverFrom {
		return trialEvery
	}
	if c := h.classOf(length); !c.past && c.copies >= 2*trialCopies {
		return trialEvery - c.copies
	}
	return 0
}

// Count brings the next trial nearer by n copies of a length.
func (h *Handover) Count(length, n int) {
	if length >= handoverFrom {
		c := h.classOf(length)
		c.copies = (c.copies + n) % trialEvery
	}
}

func copyEither(dst, src []byte, past bool) {
	if past {
		CopyPast(dst, src)
	} else {
		copy(dst[:len(src)], src)
	}
}
