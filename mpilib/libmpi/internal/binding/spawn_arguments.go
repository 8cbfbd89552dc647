//go:build cgo

package binding

import "strings"

// Strings is a string or an array of them that the method reads itself. One that counts only at the root may be null or wild elsewhere.
type Strings struct {
	at      Address
	fortran bool
	length  int // of each, in Fortran
	name    string
}

func (s Strings) checkNotNull() {
	if s.at.isNull() {
		raiseNull(s.name)
	}
}

// one returns a single string. Fortran's has no blanks around it.
func (s Strings) one() string {
	s.checkNotNull()
	if s.fortran {
		return strings.Trim(string(s.at.bytes(s.length)), " ")
	}
	return stringAt(s.at)
}

// entry returns an entry of an array.
func (s Strings) entry(i int) Strings {
	s.checkNotNull()
	if s.fortran {
		s.at = s.at.plus(i * s.length)
	} else {
		s.at = Address(s.at.plus(8 * i).load(8))
	}
	return s
}

// list returns every stride'th entry of an array, up to C's null pointer or Fortran's blank string. A null array has none.
func (s Strings) list(stride int) (all []string) {
	for i := 0; s.at != 0; i += stride {
		entry := s.entry(i)
		if entry.at == 0 || s.fortran && entry.one() == "" {
			break
		}
		all = append(all, entry.one())
	}
	return all
}

// row returns list i of an array of n lists. Fortran's is a matrix, which is stored by columns.
func (s Strings) row(i, n int) []string {
	switch {
	case s.at == 0:
		return nil
	case s.fortran:
		return s.entry(i).list(n)
	}
	return s.entry(i).list(1)
}

//nolint:unused // the generated code uses it
func (c *Call) stringsArg(i, length int, name string) Strings {
	s := Strings{at: Address(c.arg(i)), fortran: c.fortran, name: name}
	if c.fortran {
		s.length = c.arg(length)
	}
	return s
}
