package unwind

import (
	"bytes"
	"debug/elf"
	"io"
	"math"
	"strings"
)

// budget is the number of bytes that a lookup may still read or decompress.
type budget int64

func newBudget() *budget {
	b := budget(maxReadBytes)
	return &b
}

func (b *budget) spend(bytes uint64) bool {
	*b -= budget(min(bytes, maxReadBytes+1))
	return *b >= 0
}

// cursor decodes little-endian values from a slice, or from a section through a small window.
// After a failure it returns zeros until the next seek.
type cursor struct {
	position uint64
	failed   bool

	window      []byte
	windowStart uint64

	source     io.ReadSeeker // stands at the window's end; nil for a slice
	compressed bool
	budget     *budget
}

const windowBytes = 16 << 10

func sliceCursor(data []byte) *cursor {
	return &cursor{window: data}
}

// sectionCursor reads a section, decompressing it as needed. An absent section is empty.
func sectionCursor(section *elf.Section, b *budget) *cursor {
	if section == nil || section.Type == elf.SHT_NOBITS {
		return &cursor{budget: b}
	}
	compressed := section.Flags&elf.SHF_COMPRESSED != 0 || strings.HasPrefix(section.Name, ".zdebug")
	return &cursor{source: section.Open(), compressed: compressed, budget: b}
}

func (c *cursor) seek(position uint64) {
	c.position = position
	c.failed = false
}

// skip moves forwards. It never wraps round, so a loop over records always advances.
func (c *cursor) skip(n uint64) {
	c.position = c.after(n)
}

// after returns the position n bytes on.
func (c *cursor) after(n uint64) uint64 {
	return c.position + min(n, math.MaxUint64-c.position)
}

// buffered returns the window from the position on.
func (c *cursor) buffered() []byte {
	if c.position < c.windowStart || c.position-c.windowStart > uint64(len(c.window)) {
		return nil
	}
	return c.window[c.position-c.windowStart:]
}

// refill moves the window to the position.
func (c *cursor) refill() {
	if c.source == nil || c.position > math.MaxInt64 {
		return
	}
	kept := c.buffered()
	from := c.position + uint64(len(kept))
	if !c.budget.spend(c.seekCost(from) + windowBytes) {
		return
	}
	_, err := c.source.Seek(int64(from), io.SeekStart)
	if err != nil {
		c.source = nil
		return
	}
	if c.window == nil {
		c.window = make([]byte, windowBytes)
	}
	window := c.window[:windowBytes]
	n := copy(window, kept)
	read, _ := io.ReadFull(c.source, window[n:]) // a short window fails the read that needs more
	c.window = window[:n+read]
	c.windowStart = c.position
}

// seekCost is how much must be decompressed to get to a position. Going back means starting again.
func (c *cursor) seekCost(to uint64) uint64 {
	end := c.windowStart + uint64(len(c.window))
	switch {
	case !c.compressed:
		return 0
	case to < end:
		return to
	}
	return to - end
}

// bytes returns the next n bytes, which are valid until the next read, or nil.
func (c *cursor) bytes(n uint64) []byte {
	if c.failed {
		return nil
	}
	data := c.buffered()
	if uint64(len(data)) < n {
		c.refill()
		data = c.buffered()
	}
	if uint64(len(data)) < n {
		c.failed = true
		return nil
	}
	c.position += n
	return data[:n]
}

// unsigned reads an integer of up to 8 bytes.
func (c *cursor) unsigned(size uint64) uint64 {
	var value uint64
	for i, b := range c.bytes(size) {
		value |= uint64(b) << (8 * i)
	}
	return value
}

func (c *cursor) signed(size uint64) int64 {
	unused := 64 - 8*size
	return int64(c.unsigned(size)<<unused) >> unused
}

func (c *cursor) byte() byte {
	return byte(c.unsigned(1))
}

// leb128 returns a number of variable length, and how many bits it had.
func (c *cursor) leb128() (value, bits uint64) {
	for bits < 70 {
		b := c.byte()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b&0x80 == 0 {
			return value, min(bits, 64)
		}
	}
	c.failed = true
	return 0, 64
}

func (c *cursor) uleb() uint64 {
	value, _ := c.leb128()
	return value
}

func (c *cursor) sleb() int64 {
	value, bits := c.leb128()
	return int64(value<<(64-bits)) >> (64 - bits)
}

// text reads a string that ends in a zero byte. The result is valid until the next read.
func (c *cursor) text() []byte {
	length := bytes.IndexByte(c.buffered(), 0)
	if length < 0 && !c.failed {
		c.refill()
		length = bytes.IndexByte(c.buffered(), 0)
	}
	if c.failed || length < 0 || length > maxNameBytes {
		c.failed = true
		return nil
	}
	return c.bytes(uint64(length) + 1)[:length]
}

// textAt returns the string at an offset, or "".
func (c *cursor) textAt(offset uint64) string {
	c.seek(offset)
	return string(c.text())
}
