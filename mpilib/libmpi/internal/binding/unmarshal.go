//go:build cgo

//nolint:unused // the generated code uses them
package binding

import (
	"cmp"
	"strings"
)

// These choose the error handler before the other arguments are read. They leave a bad handle to the method.

func (c *Call) blameFile(h Handle) { c.target = &cmp.Or(files.find(h), &nullFile).errorTarget }

func (c *Call) blameWin(h Handle) {
	if w := windows.find(h); w != nil {
		c.target = &w.comm.errorTarget
	}
}

func (c *Call) blameSession(h Handle) {
	if s := sessions.find(h); s != nil {
		c.target = &s.errorTarget
	}
}

// Each method returns argument i of the call, which messages call name.

func (c *Call) arg(i int) int { return c.args.plus(8 * i).load(8) }

// handleAt takes the kind's place in the table's order of kinds.
func (c *Call) handleAt(at Address, kind int) Ref {
	if c.fortran {
		return Ref{at: at, width: 4, numbering: &abi.numberings[kind]}
	}
	return Ref{at: at, width: abi.handleWidth}
}

func (c *Call) handleRefArg(i, kind int, name string) Ref {
	return c.handleAt(c.pointerArg(i, name), kind)
}

func (c *Call) handleArrayArg(i, kind int, name string) Array {
	return Array{c.handleAt(Address(c.arg(i)), kind), name}
}

func (c *Call) pointerArg(i int, name string) Address {
	at := Address(c.arg(i))
	if at.isNull() {
		raiseNull(name)
	}
	return at
}

func (c *Call) refArg(i, width int, name string) Ref {
	return Ref{at: c.pointerArg(i, name), width: width}
}

func (c *Call) arrayArg(i, width int, name string) Array {
	return Array{Ref{at: Address(c.arg(i)), width: width}, name}
}

func (c *Call) aint32Width() int {
	if c.fortran {
		return 4
	}
	return 8
}

func (c *Call) commArg(i int) *Comm {
	if i == c.commIndex && c.comm != nil {
		return c.comm
	}
	return comms.get(Handle(c.arg(i)))
}

func (c *Call) statusArg(i int, name string) Status {
	if Address(c.arg(i)) == abi.statusIgnore {
		return 0
	}
	return Status(c.pointerArg(i, name))
}

// statusesArg accepts a null pointer, which an array of none may be.
func (c *Call) statusesArg(i int, name string) Status {
	if c.arg(i) == 0 {
		return 0
	}
	return c.statusArg(i, name)
}

// stringArg and textArg find Fortran's length in argument length.
func (c *Call) stringArg(i, length int, name string) string {
	if c.fortran {
		return strings.TrimRight(string(Address(c.arg(i)).bytes(c.arg(length))), " ")
	}
	return stringAt(c.pointerArg(i, name))
}

func (c *Call) textArg(i, length int, name string) Text {
	if c.fortran {
		return Text{at: Address(c.arg(i)), fortran: true, length: c.arg(length)}
	}
	return Text{at: Address(c.arg(i)), name: name}
}
