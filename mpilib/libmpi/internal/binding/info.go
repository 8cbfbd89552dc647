//go:build cgo

package binding

import (
	"slices"
	"strings"
)

// An info holds keys and values, in the order in which the keys were first set.
type info struct{ entries []infoEntry }

type infoEntry struct{ key, value string }

// checkHints checks an argument that may be MPI_INFO_NULL.
func checkHints(h Handle) {
	if h != infos.null {
		infos.get(h)
	}
}

// hint returns the value of a key in such an argument, or nothing.
func hint(h Handle, key string) string {
	if h == infos.null {
		return ""
	}
	value, _ := infos.get(h).value(key)
	return value
}

func (in *info) index(key string) int {
	return slices.IndexFunc(in.entries, func(e infoEntry) bool { return e.key == key })
}

func (in *info) value(key string) (string, bool) {
	if i := in.index(key); i >= 0 {
		return in.entries[i].value, true
	}
	return "", false
}

func (in *info) set(key, value string) {
	if i := in.index(key); i >= 0 {
		in.entries[i].value = value
		return
	}
	in.entries = append(in.entries, infoEntry{key, value})
}

// handOutInfo gives the program a new object, which keeps entries.
func handOutInfo(handle Ref, entries ...infoEntry) { handle.setHandle(infos.add(&info{entries})) }

// infoString drops the leading blanks of Fortran's keys and values.
func (c *Call) infoString(s string) string {
	if c.fortran {
		return strings.TrimLeft(s, " ")
	}
	return s
}

func (c *Call) infoKey(key string) string {
	key = c.infoString(key)
	if limit := limitOf("MPI_MAX_INFO_KEY"); key == "" || len(key) > limit {
		raise(errInfoKey, "the key has %d characters; it must have 1 to %d", len(key), limit)
	}
	return key
}

// InfoCreate is MPI_Info_create.
func (c *Call) InfoCreate(handle Ref) { handOutInfo(handle) }

// InfoDup is MPI_Info_dup.
func (c *Call) InfoDup(h Handle, dup Ref) { handOutInfo(dup, slices.Clone(infos.get(h).entries)...) }

// InfoFree is MPI_Info_free.
func (c *Call) InfoFree(handle Ref) {
	infos.toFree(handle)
	infos.free(handle)
}

// InfoSet is MPI_Info_set.
func (c *Call) InfoSet(h Handle, key, value string) {
	in, entry := infos.get(h), infoEntry{c.infoKey(key), c.infoString(value)}
	if limit := constant("MPI_MAX_INFO_VAL"); len(entry.value) > limit {
		raise(errInfoValue, "the value has %d characters, over the limit of %d", len(entry.value), limit)
	}
	in.set(entry.key, entry.value)
}

// InfoDelete is MPI_Info_delete.
func (c *Call) InfoDelete(h Handle, key string) {
	in := infos.get(h)
	i := in.index(c.infoKey(key))
	if i < 0 {
		raise(errInfoNoKey, "the key %q is not set", key)
	}
	in.entries = slices.Delete(in.entries, i, i+1)
}

// InfoGet is MPI_Info_get.
func (c *Call) InfoGet(h Handle, key string, limit int, text Text, flag Ref) {
	if limit < 0 {
		raise(errArg, "valuelen is %d; it must not be negative", limit)
	}
	value, found := infos.get(h).value(c.infoKey(key))
	flag.setBool(found)
	if found {
		text.set(value, limit)
	}
}

// InfoGetValuelen is MPI_Info_get_valuelen.
func (c *Call) InfoGetValuelen(h Handle, key string, length, flag Ref) {
	value, found := infos.get(h).value(c.infoKey(key))
	flag.setBool(found)
	if found {
		length.set(len(value))
	}
}

// InfoGetString is MPI_Info_get_string.
func (c *Call) InfoGetString(h Handle, key string, room Ref, text Text, flag Ref) {
	value, found := infos.get(h).value(c.infoKey(key))
	flag.setBool(found)
	if found {
		c.giveString(value, room, text)
	}
}

// giveString stores as much of value as there is room for, and then the room that all of it needs.
func (c *Call) giveString(value string, room Ref, text Text) {
	if room.get() < 0 {
		raise(errArg, "the string's length is %d; it must not be negative", room.get())
	}
	terminator := 1
	if c.fortran {
		terminator = 0
	}
	if room.get() > 0 {
		text.set(value, room.get()-terminator)
	}
	room.set(len(value) + terminator)
}

// InfoGetNkeys is MPI_Info_get_nkeys.
func (c *Call) InfoGetNkeys(h Handle, n Ref) { n.set(len(infos.get(h).entries)) }

// InfoGetNthkey is MPI_Info_get_nthkey.
func (c *Call) InfoGetNthkey(h Handle, n int, key Text) {
	entries := infos.get(h).entries
	if n < 0 || n >= len(entries) {
		raise(errArg, "n is %d, but there are %d keys", n, len(entries))
	}
	key.set(entries[n].key, limitOf("MPI_MAX_INFO_KEY"))
}
