//go:build cgo

package binding

import "slices"

// A recipe is the call that made a datatype, as MPI_Type_get_contents gives it.
type recipe struct {
	combiner                         string
	integers, addresses, largeCounts []int
	types                            []*dataType

	// build makes the shape from those of types, which may differ in a file. It is nil for a predefined datatype.
	build func(shapeOf func(*dataType) *shape) *shape
}

// madeOf returns the recipe of a datatype that is made from one other.
func madeOf(old *dataType, combiner string, addresses []int, integers ...[]int) recipe {
	return recipe{combiner: "MPI_COMBINER_" + combiner, integers: slices.Concat(integers...), addresses: addresses, types: []*dataType{old}}
}

// withLargeCounts returns the recipe of the constructor's large-count form, in which every argument of type MPI_Count is listed apart.
func (r recipe) withLargeCounts() recipe {
	start, end := 0, len(r.integers)
	switch r.combiner {
	case "MPI_COMBINER_SUBARRAY": // all but ndims and order
		start, end = 1, end-1
	case "MPI_COMBINER_DARRAY": // the sizes, which follow size, rank and ndims
		start, end = 3, 3+r.integers[2]
	}
	r.largeCounts = slices.Concat(r.integers[start:end], r.addresses)
	r.integers = slices.Concat(r.integers[:start], r.integers[end:])
	r.addresses = nil
	return r
}

func checkNoLargeCounts(h Handle) {
	if len(datatypes.get(h).recipe.largeCounts) > 0 {
		raise(errType, "the datatype was made with large counts; call the function whose name ends in _c")
	}
}

// TypeGetEnvelope is MPI_Type_get_envelope.
func (c *Call) TypeGetEnvelope(h Handle, integers, addresses, types, combiner Ref) {
	checkNoLargeCounts(h)
	datatypes.get(h).recipe.writeEnvelope(integers, addresses, types, combiner)
}

// TypeGetEnvelopeC is MPI_Type_get_envelope_c.
func (c *Call) TypeGetEnvelopeC(h Handle, integers, addresses, largeCounts, types, combiner Ref) {
	r := datatypes.get(h).recipe
	r.writeEnvelope(integers, addresses, types, combiner)
	largeCounts.set(len(r.largeCounts))
}

func (r recipe) writeEnvelope(integers, addresses, types, combiner Ref) {
	integers.set(len(r.integers))
	addresses.set(len(r.addresses))
	types.set(len(r.types))
	combiner.set(constant(r.combiner))
}

// TypeGetContents is MPI_Type_get_contents.
func (c *Call) TypeGetContents(h Handle, maxIntegers, maxAddresses, maxTypes int, integers, addresses, types Array) {
	checkNoLargeCounts(h)
	c.TypeGetContentsC(h, maxIntegers, maxAddresses, 0, maxTypes, integers, addresses, Array{}, types)
}

// TypeGetContentsC is MPI_Type_get_contents_c.
func (c *Call) TypeGetContentsC(h Handle, maxIntegers, maxAddresses, maxLargeCounts, maxTypes int, integers, addresses, largeCounts, types Array) {
	r := datatypes.get(h).recipe
	if datatypes.isPredefined(h) {
		raise(errType, "a predefined datatype has no contents")
	}
	integers.checkRoom(maxIntegers, len(r.integers))
	addresses.checkRoom(maxAddresses, len(r.addresses))
	largeCounts.checkRoom(maxLargeCounts, len(r.largeCounts))
	types.checkRoom(maxTypes, len(r.types))
	integers.write(r.integers)
	addresses.write(r.addresses)
	largeCounts.write(r.largeCounts)
	for i, t := range r.types {
		types.at(i).setHandle(t.retain())
	}
}

func (a Array) checkRoom(room, needed int) {
	if room < needed {
		raise(errArg, "%s is given %d entries, but needs %d", a.name, room, needed)
	}
}
