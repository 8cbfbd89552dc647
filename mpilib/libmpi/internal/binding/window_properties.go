//go:build cgo

package binding

import (
	"cmp"
	"slices"
)

func (w *window) predefineAttributes() {
	rank := w.comm.core.Rank()
	w.predefined = map[int]attribute{
		constant("MPI_WIN_BASE"):          newAttribute(nil, int(w.base), false),
		constant("MPI_WIN_SIZE"):          newAttribute(nil, w.core.Size(rank), true),
		constant("MPI_WIN_DISP_UNIT"):     newAttribute(nil, w.core.Unit(rank), true),
		constant("MPI_WIN_CREATE_FLAVOR"): newAttribute(nil, constant(string(w.flavor)), true),
		constant("MPI_WIN_MODEL"):         newAttribute(nil, constant("MPI_WIN_UNIFIED"), true),
	}
}

// WinGetAttr is MPI_Win_get_attr.
func (c *Call) WinGetAttr(h Handle, key int, value, flag Ref) {
	w := c.window(h)
	keyInC := key
	if c.fortran {
		keyInC -= abi.fortranKeyval
	}
	a, found := w.predefined[keyInC]
	if !found {
		a, found = w.comm.attributes.find(keyvalFor(key, forWindows))
	}
	c.giveAttribute(a, found, value, flag)
}

// WinSetAttr is MPI_Win_set_attr.
func (c *Call) WinSetAttr(h Handle, key, value int) {
	w := c.window(h)
	w.comm.attributes.set(h, keyvalFor(key, forWindows), value, c.fortran)
}

// WinDeleteAttr is MPI_Win_delete_attr.
func (c *Call) WinDeleteAttr(h Handle, key int) {
	w := c.window(h)
	w.comm.attributes.delete(h, keyvalFor(key, forWindows))
}

// WinCreateKeyval is MPI_Win_create_keyval.
func (c *Call) WinCreateKeyval(onCopy, onDelete Address, key Ref, state int) {
	c.createKeyval(&keyval{onCopy: onCopy, onDelete: onDelete, state: state, kind: forWindows}, 8, key)
}

// WinFreeKeyval is MPI_Win_free_keyval.
func (c *Call) WinFreeKeyval(key Ref) { freeKeyval(key, forWindows) }

// WinCreateErrhandler is MPI_Win_create_errhandler.
func (c *Call) WinCreateErrhandler(function Address, handle Ref) {
	createErrhandler(forWindows, function, handle)
}

// WinSetErrhandler is MPI_Win_set_errhandler.
func (c *Call) WinSetErrhandler(h, handler Handle) {
	w := c.window(h)
	w.comm.errhandler = errhandlerFor(forWindows, handler)
}

// WinGetErrhandler is MPI_Win_get_errhandler.
func (c *Call) WinGetErrhandler(h Handle, handler Ref) { c.window(h).comm.handOutErrhandler(handler) }

// WinCallErrhandler is MPI_Win_call_errhandler.
func (c *Call) WinCallErrhandler(h Handle, code int) {
	c.callErrhandler(&c.window(h).comm.errorTarget, code)
}

// WinGetGroup is MPI_Win_get_group.
func (c *Call) WinGetGroup(h Handle, group Ref) { c.CommGroup(&c.window(h).comm, group) }

func (w *window) setName(name string) {
	w.comm.name = name
	w.core.SetName(cmp.Or(name, "a window"))
}

// WinSetName is MPI_Win_set_name.
func (c *Call) WinSetName(h Handle, name string) { c.window(h).setName(name) }

// WinGetName is MPI_Win_get_name.
func (c *Call) WinGetName(h Handle, name Text, length Ref) {
	text := windows.nullName
	if h != windows.null {
		text = c.window(h).comm.name
	}
	length.set(name.set(text, limitOf("MPI_MAX_OBJECT_NAME")))
}

// defaultWindowHints are the standard's. Each only lets a library do less, so they are kept and not used.
var defaultWindowHints = []infoEntry{
	{"no_locks", "false"},
	{"accumulate_ordering", "rar,raw,war,waw"},
	{"accumulate_ops", "same_op_no_op"},
	{"mpi_accumulate_granularity", "0"},
	{"same_size", "false"},
	{"same_disp_unit", "false"},
	{"alloc_shared_noncontig", "false"},
}

func (w *window) takeHints(hints Handle) {
	for i, entry := range w.hints.entries {
		w.hints.entries[i].value = cmp.Or(hint(hints, entry.key), entry.value)
	}
}

// WinSetInfo is MPI_Win_set_info.
func (c *Call) WinSetInfo(h, hints Handle) { c.window(h).takeHints(hints) }

// WinGetInfo is MPI_Win_get_info.
func (c *Call) WinGetInfo(h Handle, hints Ref) {
	handOutInfo(hints, append(slices.Clone(c.window(h).hints.entries), memoryKinds)...)
}
