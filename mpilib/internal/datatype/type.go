package datatype

import (
	"fmt"
	"math/bits"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/internal/goruntime"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// Type is the fingerprint of an element's layout: which numbers lie at which
// offsets. Names play no part. The zero Type is raw bytes, which match anything.
type Type struct {
	Code uint32 // a Kind for a single number, or a hash with the top bit set
	Size uint32
}

const composite = 1 << 31

// mixed is the code of data that has several types, and so matches only raw bytes.
const mixed = composite - 1

// Matches reports whether data of one type may be received as the other.
func (t Type) Matches(other Type) bool { return t == other || t.Code == 0 || other.Code == 0 }

// With returns the type of data of type t that has been joined by some of another.
func (t Type) With(other Type) Type {
	switch {
	case t.Code == 0:
		return other
	case t.Matches(other):
		return t
	}
	return Type{Code: mixed, Size: 1}
}

// String names the type as far as its fingerprint can.
func (t Type) String() string {
	switch {
	case t.Code == 0:
		return "bytes"
	case t.Code == mixed:
		return "a mix of types"
	case t.Code < composite:
		return Kind(t.Code).String()
	}
	return fmt.Sprintf("%d-byte elements of layout %08x", t.Size, t.Code)
}

// Count returns how many whole elements take the given number of bytes.
func (t Type) Count(bytes int) int {
	if t.Size&(t.Size-1) == 0 {
		return bytes >> (bits.TrailingZeros32(t.Size) & 31)
	}
	return bytes / int(t.Size)
}

type typeEntry struct {
	key uintptr
	typ Type
	err error
}

var (
	recentTypes [256]atomic.Pointer[typeEntry]
	allTypes    sync.Map // of reflect.Type to *typeEntry, for types that share a place in recentTypes
)

// TypeOf returns the fingerprint of T, or ErrInvalid if T holds pointers. It
// needs no lock.
func TypeOf[T any]() (Type, error) {
	key := goruntime.TypeKey[T]()
	slot := &recentTypes[key>>5%uintptr(len(recentTypes))]
	entry := slot.Load()
	if entry == nil || entry.key != key {
		entry = lookUpType(key, reflect.TypeFor[T]())
		slot.Store(entry)
	}
	return entry.typ, entry.err
}

func lookUpType(key uintptr, t reflect.Type) *typeEntry {
	known, ok := allTypes.Load(t)
	if !ok {
		entry := &typeEntry{key: key}
		entry.typ, entry.err = fingerprint(t)
		known, _ = allTypes.LoadOrStore(t, entry)
	}
	entry, _ := known.(*typeEntry)
	return entry
}

// fingerprinter hashes runs of adjacent numbers of one kind, so that an array
// and a struct with the same contents agree.
type fingerprinter struct {
	hash       uint32
	runs       int
	kind       Kind
	start, end uintptr
	width      uintptr
}

func fingerprint(t reflect.Type) (Type, error) {
	const maxElement = 1 << 30
	if t.Size() > maxElement {
		return Type{}, mpierr.Errorf(mpierr.ErrInvalid, "element type %v takes %d bytes, over the limit of %d", t, t.Size(), maxElement)
	}
	f := fingerprinter{hash: 2166136261}
	if bad := f.walk(t, 0, 1); bad != nil {
		return Type{}, mpierr.Errorf(mpierr.ErrInvalid, "element type %v holds pointers (%v), which mean nothing to another rank", t, bad)
	}
	if f.runs == 1 && f.width == t.Size() {
		return Type{Code: uint32(f.kind), Size: uint32(t.Size())}, nil
	}
	f.endRun()
	f.mix(t.Size())
	return Type{Code: f.hash | composite, Size: uint32(t.Size())}, nil
}

// walk adds count values of type t, and returns the first part that cannot be sent.
func (f *fingerprinter) walk(t reflect.Type, offset, count uintptr) reflect.Type {
	kind := kindOf(t)
	switch {
	case count == 0 || t.Size() == 0:
		return nil
	case t.Kind() == reflect.Array:
		return f.walk(t.Elem(), offset, count*uintptr(t.Len()))
	case t.Kind() == reflect.Struct:
		for i := range count {
			for field := range t.Fields() {
				if bad := f.walk(field.Type, offset+i*t.Size()+field.Offset, 1); bad != nil {
					return bad
				}
			}
		}
		return nil
	case kind == NoKind:
		return t
	}
	if kind != f.kind || offset != f.end {
		f.endRun()
		f.kind = kind
		f.start = offset
		f.width = t.Size()
		f.runs++
	}
	f.end = offset + count*t.Size()
	return nil
}

func (f *fingerprinter) endRun() {
	f.mix(uintptr(f.kind))
	f.mix(f.start)
	f.mix(f.end)
}

// mix is FNV-1a over the four low bytes of v.
func (f *fingerprinter) mix(v uintptr) {
	for shift := 0; shift < 32; shift += 8 {
		f.hash = (f.hash ^ uint32(v>>shift&0xff)) * 16777619
	}
}
