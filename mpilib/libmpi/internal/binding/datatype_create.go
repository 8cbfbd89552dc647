//go:build cgo

package binding

import (
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

func (c *Call) handOutType(handle Ref, r recipe) *dataType {
	if strings.HasSuffix(c.name, "_c") {
		r = r.withLargeCounts()
	}
	t := &dataType{shape: r.build(func(part *dataType) *shape { return part.shape }), recipe: r}
	handle.setHandle(t.retain())
	return t
}

// deriveType gives the program a datatype that build makes from one other.
func (c *Call) deriveType(handle Ref, r recipe, build func(old *shape) *shape) *dataType {
	old := r.types[0]
	r.build = func(shapeOf func(*dataType) *shape) *shape { return build(shapeOf(old)) }
	return c.handOutType(handle, r)
}

// TypeDup is MPI_Type_dup.
func (c *Call) TypeDup(h Handle, handle Ref) {
	old := datatypes.get(h)
	dup := c.deriveType(handle, madeOf(old, "DUP", nil), func(old *shape) *shape { return old })
	dup.committed = old.committed
	if failed := dup.attributes.copyFrom(old.attributes, h); failed != nil {
		c.TypeFree(handle)
		panic(failed)
	}
}

// TypeCreateResized is MPI_Type_create_resized.
func (c *Call) TypeCreateResized(h Handle, lower, extent int, handle Ref) {
	old := datatypes.get(h)
	c.deriveType(handle, madeOf(old, "RESIZED", []int{lower, extent}), func(old *shape) *shape {
		return old.resized(lower, extent)
	})
}

// TypeContiguous is MPI_Type_contiguous.
func (c *Call) TypeContiguous(count int, h Handle, handle Ref) {
	old := datatypes.get(h)
	c.deriveType(handle, madeOf(old, "CONTIGUOUS", nil, []int{count}), func(old *shape) *shape {
		return compose(old.row(0, count))
	})
}

// strided returns count rows of the given length, each stride bytes after the last.
func (s *shape) strided(displacement, count, length, stride int) block {
	checkCount(count)
	return block{displacement, count, stride, compose(s.row(0, length))}
}

// TypeVector is MPI_Type_vector.
func (c *Call) TypeVector(count, length, stride int, h Handle, handle Ref) {
	old := datatypes.get(h)
	c.deriveType(handle, madeOf(old, "VECTOR", nil, []int{count, length, stride}), func(old *shape) *shape {
		return compose(old.strided(0, count, length, product(stride, old.extent())))
	})
}

// TypeCreateHvector is MPI_Type_create_hvector.
func (c *Call) TypeCreateHvector(count, length, stride int, h Handle, handle Ref) {
	old := datatypes.get(h)
	c.deriveType(handle, madeOf(old, "HVECTOR", []int{stride}, []int{count, length}), func(old *shape) *shape {
		return compose(old.strided(0, count, length, stride))
	})
}

// indexed returns rows of the given lengths, at displacements that count units of bytes.
func (s *shape) indexed(lengths, displacements []int, unit int) *shape {
	blocks := make([]block, len(lengths))
	for i, length := range lengths {
		blocks[i] = s.row(product(displacements[i], unit), length)
	}
	return compose(blocks...)
}

// TypeIndexed is MPI_Type_indexed.
func (c *Call) TypeIndexed(count int, lengthArray, displacements Array, h Handle, handle Ref) {
	old, lengths, places := datatypes.get(h), lengthArray.read(count), displacements.read(count)
	c.deriveType(handle, madeOf(old, "INDEXED", nil, []int{count}, lengths, places), func(old *shape) *shape {
		return old.indexed(lengths, places, old.extent())
	})
}

// TypeCreateHindexed is MPI_Type_create_hindexed.
func (c *Call) TypeCreateHindexed(count int, lengthArray, displacements Array, h Handle, handle Ref) {
	old, lengths, places := datatypes.get(h), lengthArray.read(count), displacements.read(count)
	c.deriveType(handle, madeOf(old, "HINDEXED", places, []int{count}, lengths), func(old *shape) *shape {
		return old.indexed(lengths, places, 1)
	})
}

// TypeCreateIndexedBlock is MPI_Type_create_indexed_block.
func (c *Call) TypeCreateIndexedBlock(count, length int, displacements Array, h Handle, handle Ref) {
	old, places := datatypes.get(h), displacements.read(count)
	c.deriveType(handle, madeOf(old, "INDEXED_BLOCK", nil, []int{count, length}, places), func(old *shape) *shape {
		return old.indexed(slices.Repeat([]int{length}, count), places, old.extent())
	})
}

// TypeCreateHindexedBlock is MPI_Type_create_hindexed_block.
func (c *Call) TypeCreateHindexedBlock(count, length int, displacements Array, h Handle, handle Ref) {
	old, places := datatypes.get(h), displacements.read(count)
	c.deriveType(handle, madeOf(old, "HINDEXED_BLOCK", places, []int{count, length}), func(old *shape) *shape {
		return old.indexed(slices.Repeat([]int{length}, count), places, 1)
	})
}

// TypeCreateStruct is MPI_Type_create_struct.
func (c *Call) TypeCreateStruct(count int, lengthArray, displacements, types Array, handle Ref) {
	lengths := lengthArray.read(count)
	r := recipe{combiner: "MPI_COMBINER_STRUCT", integers: append([]int{count}, lengths...), addresses: displacements.read(count)}
	for i := range count {
		r.types = append(r.types, datatypes.get(types.at(i).handle()))
	}
	r.build = func(shapeOf func(*dataType) *shape) *shape {
		blocks := make([]block, count)
		for i, t := range r.types {
			blocks[i] = shapeOf(t).row(r.addresses[i], lengths[i])
		}
		return compose(blocks...).padded()
	}
	c.handOutType(handle, r)
}

// fastestFirst returns the dimensions of an array, from the one whose elements are adjacent.
func fastestFirst(n, order int) []int {
	if n < 1 {
		raise(errArg, "ndims is %d; it must be at least 1", n)
	}
	dims := make([]int, n)
	for d := range dims {
		dims[d] = d
	}
	switch order {
	case constant("MPI_ORDER_C"):
		slices.Reverse(dims)
	case constant("MPI_ORDER_FORTRAN"):
	default:
		raise(errArg, "order is %d; it must be MPI_ORDER_C or MPI_ORDER_FORTRAN", order)
	}
	return dims
}

// TypeCreateSubarray is MPI_Type_create_subarray.
func (c *Call) TypeCreateSubarray(n int, sizeArray, lengthArray, startArray Array, order int, h Handle, handle Ref) {
	old, dims := datatypes.get(h), fastestFirst(n, order)
	sizes, lengths, starts := sizeArray.read(n), lengthArray.read(n), startArray.read(n)
	c.deriveType(handle, madeOf(old, "SUBARRAY", nil, []int{n}, sizes, lengths, starts, []int{order}), func(s *shape) *shape {
		for _, d := range dims {
			if sizes[d] < 1 || lengths[d] < 0 || starts[d] < 0 || starts[d] > sizes[d]-lengths[d] {
				raise(errArg, "in dimension %d, %d elements from index %d do not fit in %d", d, lengths[d], starts[d], sizes[d])
			}
			extent := product(sizes[d], s.extent())
			s = compose(s.row(starts[d]*s.extent(), lengths[d])).resized(0, extent)
		}
		return s
	})
}

// TypeCreateDarray is MPI_Type_create_darray.
func (c *Call) TypeCreateDarray(size, rank, n int, sizeArray, distributionArray, argumentArray, gridArray Array, order int, h Handle, handle Ref) {
	old, dims := datatypes.get(h), fastestFirst(n, order)
	sizes, distributions, arguments := sizeArray.read(n), distributionArray.read(n), argumentArray.read(n)
	processes := gridArray.read(n)
	ranks := 1
	for _, length := range processes {
		ranks = product(ranks, max(length, 0))
	}
	if ranks != size || rank < 0 || rank >= size {
		raise(errArg, "a grid of %v does not have rank %d of %d", processes, rank, size)
	}
	coords := core.CoordsIn(processes, rank)
	c.deriveType(handle, madeOf(old, "DARRAY", nil, []int{size, rank, n}, sizes, distributions, arguments, processes, []int{order}), func(s *shape) *shape {
		for _, d := range dims {
			length := dealtLength(distributions[d], arguments[d], sizes[d], processes[d])
			s = s.dealt(sizes[d], length, coords[d], processes[d])
		}
		return s
	})
}

// dealtLength returns how many of size elements a distribution gives to each of the processes at a time.
func dealtLength(distribution, argument, size, processes int) int {
	isDefault := argument == constant("MPI_DISTRIBUTE_DFLT_DARG")
	isBlock, isCyclic := distribution == constant("MPI_DISTRIBUTE_BLOCK"), distribution == constant("MPI_DISTRIBUTE_CYCLIC")
	switch {
	case size < 1:
	case distribution == constant("MPI_DISTRIBUTE_NONE"):
		return size
	case isBlock && isDefault:
		return (size + processes - 1) / processes
	case isCyclic && isDefault:
		return 1
	case isBlock && argument*processes >= size, isCyclic && argument > 0:
		return argument
	}
	raise(errArg, "distribution %d with argument %d cannot divide %d elements among %d processes", distribution, argument, size, processes)
	return 0
}

// dealt returns one process's share of size copies of s, which are dealt out length at a time.
func (s *shape) dealt(size, length, process, processes int) *shape {
	extent := product(size, s.extent())
	start, round := process*length, processes*length
	rows := max(size-start-length+round, 0) / round
	restStart := start + rows*round
	whole := s.strided(product(start, s.extent()), rows, length, product(round, s.extent()))
	return compose(whole, s.row(product(restStart, s.extent()), max(size-restStart, 0))).resized(0, extent)
}
