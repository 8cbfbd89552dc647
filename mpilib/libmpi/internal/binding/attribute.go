//go:build cgo

package binding

import "slices"

// An attribute is a value that the program keeps on an object.
type attribute struct {
	key   *keyval
	value int
	cell  Address // holds a value that is an integer, since C gets those by address; 0 for a pointer of C's
}

func newAttribute(key *keyval, value int, isInteger bool) attribute {
	a := attribute{key: key, value: value}
	if isInteger {
		a.cell = allocate(8)
		a.cell.store(8, value)
	}
	return a
}

func (a attribute) inC() int {
	if a.cell != 0 {
		return int(a.cell)
	}
	return a.value
}

// attributes are an object's, in the order in which they were set. A callback may change them.
type attributes []attribute

func (list attributes) index(key *keyval) int {
	return slices.IndexFunc(list, func(a attribute) bool { return a.key == key })
}

func (list attributes) find(key *keyval) (attribute, bool) {
	if i := list.index(key); i >= 0 {
		return list[i], true
	}
	return attribute{}, false
}

func (list *attributes) set(object Handle, key *keyval, value int, isInteger bool) {
	keyvals.share(key, &key.sharedHandle) // a key that has been freed must outlive the old value
	defer keyvals.unshare(&key.sharedHandle)
	list.delete(object, key)
	list.add(newAttribute(key, value, isInteger))
}

func (list *attributes) add(a attribute) {
	keyvals.share(a.key, &a.key.sharedHandle)
	*list = append(*list, a)
}

func (list *attributes) delete(object Handle, key *keyval) {
	a, found := list.find(key)
	if !found {
		return
	}
	if failed := key.delete(object, a); failed != nil {
		panic(failed)
	}
	if i := list.index(key); i >= 0 {
		release((*list)[i].cell)
		*list = slices.Delete(*list, i, i+1)
		keyvals.unshare(&key.sharedHandle)
	}
}

// deleteAll goes from the newest to the oldest.
func (list *attributes) deleteAll(object Handle) {
	for len(*list) > 0 {
		list.delete(object, (*list)[len(*list)-1].key)
	}
}

// copyFrom gives a duplicate those attributes of the original that their callbacks choose.
func (list *attributes) copyFrom(others attributes, original Handle) *failure {
	for _, a := range slices.Clone(others) {
		value, wanted, failed := a.key.copy(original, a)
		switch {
		case failed != nil:
			return failed
		case !wanted:
		case a.cell != 0 && value == a.inC(): // the original's cell goes with the original
			list.add(newAttribute(a.key, a.value, true))
		default:
			list.add(newAttribute(a.key, value, a.key.fortranWidth != 0))
		}
	}
	return nil
}

// predefinedAttributes are those of every communicator, by C's key. One with no cell is not set.
var predefinedAttributes = map[int]attribute{}

func predefineAttributes() {
	setPredefinedAttribute("MPI_TAG_UB", maxTag)
	setPredefinedAttribute("MPI_HOST", abi.procNull)
	setPredefinedAttribute("MPI_IO", abi.anySource)
	setPredefinedAttribute("MPI_WTIME_IS_GLOBAL", 0)
	setPredefinedAttribute("MPI_LASTUSEDCODE", lastUsedCode())
	predefineJobAttributes()
}

// setPredefinedAttribute keeps the cell, whose address the program may hold.
func setPredefinedAttribute(name string, value int) {
	a := predefinedAttributes[constant(name)]
	if a.cell == 0 {
		a.cell = permanentCell()
	}
	a.value = value
	a.cell.store(8, value)
	predefinedAttributes[constant(name)] = a
}

func (c *Call) giveAttribute(a attribute, found bool, value, flag Ref) {
	flag.setBool(found)
	if found && c.fortran {
		value.set(a.value)
	} else if found {
		value.set(a.inC())
	}
}

// CommGetAttr is MPI_Comm_get_attr.
func (c *Call) CommGetAttr(comm *Comm, key int, value, flag Ref) {
	keyInC := key
	if c.fortran {
		keyInC -= abi.fortranKeyval
	}
	if a, predefined := predefinedAttributes[keyInC]; predefined {
		c.giveAttribute(a, a.cell != 0, value, flag)
		return
	}
	a, found := comm.attributes.find(keyvalFor(key, forComms))
	c.giveAttribute(a, found, value, flag)
}

// AttrGet is MPI_Attr_get, whose value is a plain INTEGER in Fortran.
func (c *Call) AttrGet(comm *Comm, key int, value, flag Ref) {
	if c.fortran {
		value.width = 4
	}
	c.CommGetAttr(comm, key, value, flag)
}

// CommSetAttr is MPI_Comm_set_attr.
func (c *Call) CommSetAttr(comm *Comm, key, value int) {
	comm.attributes.set(comm.handle, keyvalFor(key, forComms), value, c.fortran)
}

// CommDeleteAttr is MPI_Comm_delete_attr.
func (c *Call) CommDeleteAttr(comm *Comm, key int) {
	comm.attributes.delete(comm.handle, keyvalFor(key, forComms))
}

// TypeGetAttr is MPI_Type_get_attr.
func (c *Call) TypeGetAttr(datatype Handle, key int, value, flag Ref) {
	a, found := datatypes.get(datatype).attributes.find(keyvalFor(key, forDatatypes))
	c.giveAttribute(a, found, value, flag)
}

// TypeSetAttr is MPI_Type_set_attr.
func (c *Call) TypeSetAttr(datatype Handle, key, value int) {
	datatypes.get(datatype).attributes.set(datatype, keyvalFor(key, forDatatypes), value, c.fortran)
}

// TypeDeleteAttr is MPI_Type_delete_attr.
func (c *Call) TypeDeleteAttr(datatype Handle, key int) {
	datatypes.get(datatype).attributes.delete(datatype, keyvalFor(key, forDatatypes))
}
