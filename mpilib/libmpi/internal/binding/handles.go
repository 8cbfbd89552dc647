//go:build cgo

package binding

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

// A Handle is what the program holds for an object. One that the library makes fits in a Fortran integer.
type Handle int

const (
	// firstHandle is above every predefined handle that fits in 31 bits, in each ABI.
	firstHandle = 0x70000000
	// maxHandles is how many objects of one kind can exist at once.
	maxHandles = 1 << 24
)

// An objectKind says which objects an attribute key or an error handler was made for.
type objectKind string

const (
	forComms     objectKind = "communicators"
	forDatatypes objectKind = "datatypes"
)

// A handleTable holds the objects of one kind. Each kind has its own range of handles, so none is taken for another.
type handleTable[T any] struct {
	noun       string
	class      errorClass
	nullName   string
	null, base Handle
	predefined map[Handle]*T
	quick      [256]entry[T] // predefined again, since a map is slow
	slots      []*T
	unused     []int
}

type entry[T any] struct {
	handle Handle
	object *T
}

// entryOf returns a predefined handle's entry, or else the unused one where it belongs. A handle is a small number or an address.
func (t *handleTable[T]) entryOf(h Handle) *entry[T] {
	place := uint8(uint64(h) * 0x9e3779b97f4a7c15 >> 56)
	for t.quick[place].handle != h && t.quick[place].object != nil {
		place++
	}
	return &t.quick[place]
}

var (
	comms       handleTable[Comm]
	groups      handleTable[core.Group]
	datatypes   handleTable[dataType]
	ops         handleTable[operator]
	requests    handleTable[request]
	messages    handleTable[message]
	infos       handleTable[info]
	errhandlers handleTable[errhandler]
	keyvals     handleTable[keyval]
)

func openHandleTables() {
	comms.open(0, "communicator", errComm, "MPI_COMM_NULL")
	groups.open(1, "group", errGroup, "MPI_GROUP_NULL")
	datatypes.open(2, "datatype", errType, "MPI_DATATYPE_NULL")
	ops.open(3, "operator", errOp, "MPI_OP_NULL")
	requests.open(4, "request", errRequest, "MPI_REQUEST_NULL")
	messages.open(5, "message", errRequest, "MPI_MESSAGE_NULL")
	infos.open(6, "info object", errInfo, "MPI_INFO_NULL")
	errhandlers.open(7, "error handler", errErrhandler, "MPI_ERRHANDLER_NULL")
	keyvals.open(8, "attribute key", errKeyval, "MPI_KEYVAL_INVALID")
	windows.open(9, "window", errWin, "MPI_WIN_NULL")
	sessions.open(11, "session", errSession, "MPI_SESSION_NULL")
}

func (t *handleTable[T]) open(number Handle, noun string, class errorClass, nullName string) {
	t.noun, t.class = noun, class
	t.nullName, t.null = nullName, Handle(constant(nullName))
	t.base = firstHandle + number*maxHandles
	t.predefined = map[Handle]*T{}
}

// predefine gives an object the handle of a constant, and returns that.
func (t *handleTable[T]) predefine(name string, object *T) Handle {
	h := Handle(constant(name))
	t.predefined[h] = object
	*t.entryOf(h) = entry[T]{h, object}
	return h
}

func (t *handleTable[T]) isPredefined(h Handle) bool { return h < t.base || h >= t.base+maxHandles }

// made returns an object that is not predefined, or nil.
func (t *handleTable[T]) made(h Handle) *T {
	if slot := uint(h - t.base); slot < uint(len(t.slots)) {
		return t.slots[slot]
	}
	return nil
}

// find returns an object, or nil.
func (t *handleTable[T]) find(h Handle) *T {
	if object := t.made(h); object != nil {
		return object
	}
	return t.entryOf(h).object
}

// get returns an object, or raises an error.
func (t *handleTable[T]) get(h Handle) *T {
	object := t.find(h)
	if object == nil && h == t.null {
		raise(t.class, "the %s is %s", t.noun, t.nullName)
	}
	if object == nil {
		raise(t.class, "the %s %#x was never made, or has been freed", t.noun, uint(h))
	}
	return object
}

func (t *handleTable[T]) add(object *T) Handle {
	if n := len(t.unused); n > 0 {
		slot := t.unused[n-1]
		t.unused = t.unused[:n-1]
		t.slots[slot] = object
		return t.base + Handle(slot)
	}
	if len(t.slots) == maxHandles {
		raise(errNoMem, "the program holds %d handles of the kind %s, which is the limit; free some", maxHandles, t.noun)
	}
	t.slots = append(t.slots, object)
	return t.base + Handle(len(t.slots)-1)
}

// put gives an object the handle that add has reserved for nil.
func (t *handleTable[T]) put(h Handle, object *T) { t.slots[h-t.base] = object }

// remove forgets a valid handle, unless it is predefined.
func (t *handleTable[T]) remove(h Handle) {
	if !t.isPredefined(h) {
		t.slots[h-t.base] = nil
		t.unused = append(t.unused, int(h-t.base))
	}
}

// toFree returns the object whose handle is at ref, and refuses a predefined one.
func (t *handleTable[T]) toFree(ref Ref) *T {
	object := t.get(ref.handle())
	if t.isPredefined(ref.handle()) {
		raise(t.class, "a predefined %s cannot be freed", t.noun)
	}
	return object
}

// free removes the valid handle at ref, and leaves the null handle there.
func (t *handleTable[T]) free(ref Ref) {
	t.remove(ref.handle())
	ref.setHandle(t.null)
}

// A sharedHandle is the handle of an object that is handed out several times, and freed as often.
type sharedHandle struct {
	handle Handle
	uses   int
}

// share returns the object's handle, which it makes anew if all had been freed.
func (t *handleTable[T]) share(object *T, s *sharedHandle) Handle {
	if s.uses == 0 {
		s.handle = t.add(object)
	}
	s.uses++
	return s.handle
}

// unshare undoes one share.
func (t *handleTable[T]) unshare(s *sharedHandle) {
	if t.isPredefined(s.handle) {
		return
	}
	s.uses--
	if s.uses == 0 {
		t.remove(s.handle)
	}
}
