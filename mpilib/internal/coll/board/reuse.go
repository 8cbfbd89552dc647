package board

import "unsafe"

// Leave says that this rank will not touch a board's memory again. Each rank calls it at most once.
func Leave(memory []byte) { sectionsOf(memory, 1)[0].left.Add(1) }

// Reclaim makes the memory of a board fit for a new one, if all of its ranks have left.
// It reports whether they have.
func Reclaim(memory []byte, size int) bool {
	sections := sectionsOf(memory, size)
	if int(sections[0].left.Load()) != size {
		return false
	}
	for i := range sections {
		s := &sections[i]
		s.finished.Store(0)
		s.awaited.Store(0)
		s.waitsOn.Store(0)
		clear(s.slots[:]) // a ring is read only where a slot says so
	}
	sections[0].left.Store(0)
	return true
}

func sectionsOf(memory []byte, size int) []section {
	return unsafe.Slice((*section)(unsafe.Pointer(&memory[0])), size)
}
