package reduce

// Numbered returns a user's operator as one that other ranks can find: entry
// number of a table that they all have. Its elements have size bytes, and any alignment.
func (op *Op) Numbered(number Element, size int) *Op {
	return &Op{id: UserCommutative, element: number, size: size, align: 1, portable: op.portable}
}
