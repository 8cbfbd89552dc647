package datatype

import (
	"math/bits"
	"reflect"
)

// Kind is a kind of number. The values travel between ranks.
type Kind uint8

// The kinds.
const (
	NoKind     Kind = 0
	Bool       Kind = 1
	Int8       Kind = 3
	Int16      Kind = 4
	Int32      Kind = 5
	Int64      Kind = 6
	Uint8      Kind = 8
	Uint16     Kind = 9
	Uint32     Kind = 10
	Uint64     Kind = 11
	Float32    Kind = 13
	Float64    Kind = 14
	Complex64  Kind = 15
	Complex128 Kind = 16

	// Kinds is above every Kind.
	Kinds = 17
)

var kindNames = [Kinds]string{
	Bool: "bool",
	Int8: "int8", Int16: "int16", Int32: "int32", Int64: "int64",
	Uint8: "uint8", Uint16: "uint16", Uint32: "uint32", Uint64: "uint64",
	Float32: "float32", Float64: "float64", Complex64: "complex64", Complex128: "complex128",
}

func (k Kind) String() string {
	if k >= Kinds || kindNames[k] == "" {
		return "an unknown kind of number"
	}
	return kindNames[k]
}

// wordIs64 is 1 where Go's int has 64 bits, and 0 where it has 32.
const wordIs64 = bits.UintSize / 64

var kindsOfGo = [...]Kind{
	reflect.Bool: Bool,
	reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64, reflect.Int: Int32 + wordIs64,
	reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
	reflect.Uint: Uint32 + wordIs64, reflect.Uintptr: Uint32 + wordIs64,
	reflect.Float32: Float32, reflect.Float64: Float64, reflect.Complex64: Complex64, reflect.Complex128: Complex128,
}

// KindOf returns the kind of a Go type, or NoKind if it is not a number or a bool.
func KindOf[T any]() Kind { return kindOf(reflect.TypeFor[T]()) }

func kindOf(t reflect.Type) Kind {
	if kind := t.Kind(); int(kind) < len(kindsOfGo) {
		return kindsOfGo[kind]
	}
	return NoKind
}
