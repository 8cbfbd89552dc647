package rma

import (
	"slices"
	"sort"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// regions are the memory of a dynamic window.
type regions struct {
	sorted []region // which do not overlap
	empty  []uint64 // the addresses of those with no bytes, which may lie anywhere
}

type region struct{ start, end uint64 }

// after returns the index of the first region that ends beyond an address.
func (r *regions) after(address uint64) int {
	return sort.Search(len(r.sorted), func(i int) bool { return r.sorted[i].end > address })
}

// cover reports whether there are bytes at an address, and each is in some region.
func (r *regions) cover(address, length uint64) bool {
	end := address + length
	if end <= address {
		return false
	}
	for _, next := range r.sorted[r.after(address):] {
		if address >= end || next.start > address {
			break
		}
		address = next.end
	}
	return address >= end
}

func (r *regions) add(start, length uint64) error {
	i := r.after(start)
	switch {
	case length == 0:
		r.empty = append(r.empty, start)
	case i < len(r.sorted) && r.sorted[i].start < start+length:
		other := r.sorted[i]
		return mpierr.Invalid("the %d bytes at %#x overlap the %d at %#x, which are already attached", length, start, other.end-other.start, other.start)
	default:
		r.sorted = slices.Insert(r.sorted, i, region{start, start + length})
	}
	return nil
}

func (r *regions) remove(start uint64) error {
	if i := slices.Index(r.empty, start); i >= 0 {
		r.empty = slices.Delete(r.empty, i, i+1)
		return nil
	}
	i := r.after(start)
	if i == len(r.sorted) || r.sorted[i].start != start {
		return mpierr.Invalid("no memory has been attached at %#x", start)
	}
	r.sorted = slices.Delete(r.sorted, i, i+1)
	return nil
}

// Expose adds memory that is not Go's to a dynamic window.
func (w *Window) Expose(address uintptr, size int) error {
	return w.memory.regions.add(uint64(address), uint64(size))
}

// Withdraw undoes an Expose.
func (w *Window) Withdraw(address uintptr) error { return w.memory.regions.remove(uint64(address)) }
