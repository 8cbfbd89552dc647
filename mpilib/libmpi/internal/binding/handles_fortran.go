//go:build cgo

package binding

// A numbering lists the handles of one kind that differ between the languages: C's, under Fortran's
// number, and 0 where there is none. This package always holds C's. Only Open MPI's ABI has any.
type numbering []Handle

func (n numbering) inC(number int) Handle {
	if uint(number) < uint(len(n)) && n[number] != 0 {
		return n[number]
	}
	return Handle(number)
}

// numberHandles sets the numbering of each kind of handle, in the table's order of kinds.
func numberHandles(kinds []numbering) {
	abi.numberings = kinds
	abi.fortranNumbers = map[Handle]int{}
	for _, kind := range kinds {
		for number, h := range kind {
			if h != 0 {
				abi.fortranNumbers[h] = number
			}
		}
	}
}

// in returns h as the program knows it: in Fortran, or else in C.
func (h Handle) in(fortran bool) int {
	if !fortran {
		return int(h)
	}
	if number, differs := abi.fortranNumbers[h]; differs {
		return number
	}
	return int(h)
}
