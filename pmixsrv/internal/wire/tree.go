package wire

// Fences and surveys go over a tree of the nodes that take part, numbered from 0 at the root.

// Radix is the most children that a node has.
const Radix = 16

// Neighbours lists a node's parent and children, in a tree of that many nodes.
func Neighbours(node, nodes int) (neighbours []int) {
	if node > 0 {
		neighbours = append(neighbours, Parent(node))
	}
	for child := node*Radix + 1; child < nodes && Parent(child) == node; child++ {
		neighbours = append(neighbours, child)
	}
	return neighbours
}

// NextHop returns the neighbour through which one node reaches another.
func NextHop(from, to int) int {
	for ; to > from; to = Parent(to) {
		if Parent(to) == from {
			return to
		}
	}
	return Parent(from)
}

// Parent returns the parent of a node other than the root.
func Parent(node int) int { return (node - 1) / Radix }
