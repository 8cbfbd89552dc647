//go:build cgo

package binding

import "fmt"

// A keyval is the key of an attribute, with the program's callbacks.
type keyval struct {
	sharedHandle // by the program, and by each attribute
	freed        bool
	kind         objectKind

	onCopy, onDelete Address
	state            int
	fortranWidth     int // of its values if the callbacks are Fortran's, or else 0
}

func (c *Call) createKeyval(k *keyval, fortranWidth int, key Ref) {
	if c.fortran {
		k.fortranWidth = fortranWidth
	}
	key.setHandle(keyvals.share(k, &k.sharedHandle))
}

// keyvalFor returns a key of the program's, which must be for that kind of object.
func keyvalFor(key int, kind objectKind) *keyval {
	k := keyvals.get(Handle(key))
	if k.kind != kind {
		raise(errKeyval, "the attribute key was made for %s, not for %s", k.kind, kind)
	}
	return k
}

func freeKeyval(key Ref, kind objectKind) {
	k := keyvalFor(key.get(), kind)
	if !k.freed { // MPICH lets a key that is still in use be freed twice
		k.freed = true
		keyvals.unshare(&k.sharedHandle)
	}
	key.setHandle(keyvals.null)
}

// byReference calls a function with the address of a copy of each value from index first on, and returns those copies.
func byReference(function Address, first int, values ...int) (result int, changed []int) {
	cells := Array{first: Ref{at: allocate(8 * len(values)), width: 8}}
	defer release(cells.first.at)
	cells.write(values)
	args := append([]int(nil), values...)
	for i := first; i < len(args); i++ {
		args[i] = int(cells.at(i).at)
	}
	return callC(function, args...), cells.read(len(values))
}

// copy asks the program whether a duplicate of an object gets an attribute, and with what value.
func (k *keyval) copy(object Handle, a attribute) (value int, wanted bool, failed *failure) {
	var code, flag int
	switch {
	case k.onCopy == 0:
	case int(k.onCopy) == constant("MPI_COMM_DUP_FN"):
		value, flag = a.inC(), 1
	case k.fortranWidth == 0:
		result, out := byReference(k.onCopy, 4, int(object), int(k.handle), k.state, a.inC(), 0, 0)
		value, flag, code = out[4], out[5], result
	default:
		_, out := byReference(k.onCopy, 0, object.in(true), int(k.handle), k.state, a.value, 0, 0, 0)
		value, flag, code = out[4], out[5], int(int32(out[6]))
	}
	if k.fortranWidth == 4 {
		value = int(int32(value))
	}
	return value, flag != 0, callbackFailure("copy", code)
}

// delete tells the program that an attribute goes.
func (k *keyval) delete(object Handle, a attribute) *failure {
	switch {
	case k.onDelete == 0:
		return nil
	case k.fortranWidth == 0:
		return callbackFailure("delete", callC(k.onDelete, int(object), int(k.handle), a.inC(), k.state))
	}
	_, out := byReference(k.onDelete, 0, object.in(true), int(k.handle), a.value, k.state, 0)
	return callbackFailure("delete", int(int32(out[4])))
}

func callbackFailure(callback string, code int) *failure {
	if code == 0 {
		return nil
	}
	return &failure{code, fmt.Errorf("an attribute's %s function returned %d", callback, code)}
}

// CommCreateKeyval is MPI_Comm_create_keyval.
func (c *Call) CommCreateKeyval(onCopy, onDelete Address, key Ref, state int) {
	c.createKeyval(&keyval{onCopy: onCopy, onDelete: onDelete, state: state, kind: forComms}, 8, key)
}

// KeyvalCreate is MPI_Keyval_create.
func (c *Call) KeyvalCreate(onCopy, onDelete Address, key Ref, state int) {
	c.createKeyval(&keyval{onCopy: onCopy, onDelete: onDelete, state: state, kind: forComms}, 4, key)
}

// TypeCreateKeyval is MPI_Type_create_keyval.
func (c *Call) TypeCreateKeyval(onCopy, onDelete Address, key Ref, state int) {
	c.createKeyval(&keyval{onCopy: onCopy, onDelete: onDelete, state: state, kind: forDatatypes}, 8, key)
}

// CommFreeKeyval is MPI_Comm_free_keyval.
func (c *Call) CommFreeKeyval(key Ref) { freeKeyval(key, forComms) }

// TypeFreeKeyval is MPI_Type_free_keyval.
func (c *Call) TypeFreeKeyval(key Ref) { freeKeyval(key, forDatatypes) }
