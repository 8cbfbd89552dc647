package unwind

import (
	"debug/elf"
	"iter"
)

// object is a mapped ELF file with the answers found in it so far, by address in the file.
type object struct {
	*image
	closed     bool
	cacheBytes *int // shared by all objects

	rules map[uint64]*rule
	names map[uint64][]string
	lines map[uint64]place

	imported map[*Selection][]string
	exported map[*Selection]map[string]uint64

	frameIndex frameIndex // nil until needed
	debug      *debugInfo // nil until needed
}

// cacheEntryBytes is roughly what an entry of a map costs, apart from what it points to.
const cacheEntryBytes = 64

func newObject(im *image, cacheBytes *int) *object {
	return &object{
		image:      im,
		cacheBytes: cacheBytes,
		rules:      map[uint64]*rule{},
		names:      map[uint64][]string{},
		lines:      map[uint64]place{},
		imported:   map[*Selection][]string{},
		exported:   map[*Selection]map[string]uint64{},
	}
}

// charge counts something that is kept towards the cache's limit.
func (o *object) charge(bytes int) {
	*o.cacheBytes += cacheEntryBytes + bytes
}

func (o *object) chargeNames(names iter.Seq[string]) {
	for name := range names {
		o.charge(len(name))
	}
}

// close also drops the answers, since processes may still point to the object.
func (o *object) close() {
	o.closeFile()
	if o.debug != nil && o.debug.image != nil {
		o.debug.closeFile()
	}
	o.closed = true
	o.File = &elf.File{}
	o.frameIndex = nil
	o.debug = nil
	o.rules = map[uint64]*rule{}
	o.names = map[uint64][]string{}
	o.lines = map[uint64]place{}
	clear(o.imported)
	clear(o.exported)
}
