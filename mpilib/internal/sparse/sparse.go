// Package sparse has a table by rank whose size follows the ranks in it, not the job.
package sparse

import (
	"iter"
	"math/bits"
)

// A Table is a map from an index to a pointer. A lookup is inlined, and adds a multiplication,
// a shift and a comparison to what an array costs. The zero Table is empty.
type Table[T any] struct {
	// An entry is in the first slot, from its hash on, that was free. The search does
	// not wrap round: the slice grows at its end instead.
	slots []slot[T]
	shift uint8 // leaves as many bits of a hash as choose a slot
	room  int   // slots that may be filled before the next rebuild
}

type slot[T any] struct {
	key   uint64 // the index plus one, or 0 if the slot is free
	value *T     // nil if the entry has been removed
}

// golden is 2^64 over the golden ratio. Its multiples spread ranks that are a stride apart.
const golden = 0x9e3779b97f4a7c15

// Get returns the entry at an index, or nil.
func (t *Table[T]) Get(index int) *T {
	key := uint64(index + 1)
	for i := key * golden >> (t.shift & 63); i < uint64(len(t.slots)); i++ {
		if s := &t.slots[i]; s.key == key || s.key == 0 {
			return s.value
		}
	}
	return nil
}

// Set puts value at an index that is not negative. Nil removes the entry.
func (t *Table[T]) Set(index int, value *T) {
	if t.room == 0 {
		t.rebuild()
	}
	key := uint64(index + 1)
	i := int(key * golden >> t.shift)
	for i < len(t.slots) && t.slots[i].key != key && t.slots[i].key != 0 {
		i++
	}
	if i == len(t.slots) {
		t.slots = append(t.slots, slot[T]{})
	}
	if t.slots[i].key == 0 {
		t.room--
	}
	t.slots[i] = slot[T]{key, value}
}

// rebuild drops the removed entries. It leaves the table under a quarter full, with room up to half.
func (t *Table[T]) rebuild() {
	old := *t
	var entries uint
	for range old.Values() {
		entries++
	}
	order := bits.Len(entries) + 2
	*t = Table[T]{slots: make([]slot[T], 1<<order), shift: uint8(64 - order), room: 1 << (order - 1)}
	for _, s := range old.slots {
		if s.value != nil {
			t.Set(int(s.key-1), s.value)
		}
	}
}

// Values yields the entries in no set order. It may miss the changes that are made meanwhile.
func (t *Table[T]) Values() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, s := range t.slots {
			if s.value != nil && !yield(s.value) {
				return
			}
		}
	}
}
