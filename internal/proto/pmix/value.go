package pmix

// Type is the wire code of a data type.
type Type uint16

// The data types.
const (
	TypeUndefined        Type = 0
	TypeBool             Type = 1
	TypeByte             Type = 2
	TypeString           Type = 3
	TypeSize             Type = 4
	TypePID              Type = 5
	TypeInt              Type = 6
	TypeInt8             Type = 7
	TypeInt16            Type = 8
	TypeInt32            Type = 9
	TypeInt64            Type = 10
	TypeUint             Type = 11
	TypeUint8            Type = 12
	TypeUint16           Type = 13
	TypeUint32           Type = 14
	TypeUint64           Type = 15
	TypeFloat            Type = 16
	TypeDouble           Type = 17
	TypeTimeval          Type = 18
	TypeTime             Type = 19
	TypeStatus           Type = 20
	TypeValue            Type = 21
	TypeProc             Type = 22
	TypeApp              Type = 23
	TypeInfo             Type = 24
	TypePData            Type = 25
	TypeBuffer           Type = 26
	TypeBytes            Type = 27
	TypeKVal             Type = 28
	TypePersistence      Type = 30
	TypePointer          Type = 31
	TypeScope            Type = 32
	TypeRange            Type = 33
	TypeCommand          Type = 34
	TypeInfoFlags        Type = 35
	TypeType             Type = 36
	TypeProcState        Type = 37
	TypeArray            Type = 39
	TypeRank             Type = 40
	TypeQuery            Type = 41
	TypeCompressedString Type = 42 // decodes to a String
	TypeEnvar            Type = 46
	TypeCompressedBytes  Type = 59
	TypeNamespace        Type = 60
)

// Value is a typed datum. Its implementations are the types in this file.
type Value interface {
	Type() Type
	// encode writes the element, without count, type code or width prefix.
	encode(e *Encoder)
}

// Number is any integer-like type. Bits is sign-extended if Kind is signed.
type Number struct {
	Kind Type
	Bits uint64
}

// Bool makes a boolean.
func Bool(v bool) Number {
	if v {
		return Number{TypeBool, 1}
	}
	return Number{TypeBool, 0}
}

// Uint8 makes an 8-bit unsigned integer.
func Uint8(v uint8) Number { return Number{TypeUint8, uint64(v)} }

// Uint16 makes a 16-bit unsigned integer.
func Uint16(v uint16) Number { return Number{TypeUint16, uint64(v)} }

// Uint32 makes a 32-bit unsigned integer.
func Uint32(v uint32) Number { return Number{TypeUint32, uint64(v)} }

// Int makes a C int.
func Int(v int32) Number { return Number{TypeInt, uint64(v)} }

// Size makes a C size_t.
func Size(v uint64) Number { return Number{TypeSize, v} }

// RankValue makes a rank.
func RankValue(r Rank) Number { return Number{TypeRank, uint64(r)} }

// StatusValue makes a status.
func StatusValue(s Status) Number { return Number{TypeStatus, uint64(s)} }

// Rank is a process's number in its job, or one of the two constants.
type Rank uint32

// The ranks with a special meaning.
const (
	RankWildcard  Rank = 0xfffffffe // the whole job
	RankUndefined Rank = 0xffffffff
)

type (
	// Undefined is the absence of a value. A nil Value encodes the same way.
	Undefined struct{}
	// String is text. A null string decodes as an empty one.
	String string
	// Namespace is a job's name.
	Namespace string
	// Bytes is opaque data.
	Bytes []byte
	// CompressedBytes is opaque data that its sender compressed.
	CompressedBytes []byte
	// Real is a float or a double, kept in the decimal form in which it travels.
	Real struct {
		Kind Type
		Text string
	}
	// Timeval is a C struct timeval.
	Timeval struct{ Sec, Usec int64 }
	// Boxed is a value held as an element, with its own type code.
	Boxed struct{ Value Value }
	// Proc names a process, or a whole job.
	Proc struct {
		Namespace string
		Rank      Rank
	}
	// App is one program of a spawn request. Args starts with its name.
	App struct {
		Command   string
		Args, Env []string
		Dir       string
		Count     int32
		Infos     []Info
	}
	// Info is an attribute of a request.
	Info struct {
		Key   string
		Flags uint32
		Value Value
	}
	// PData is a published value and its publisher.
	PData struct {
		Proc  Proc
		Key   string
		Value Value
	}
	// Buffer is a run of packed items, in the connection's dialect.
	Buffer struct {
		Described bool
		Data      []byte
	}
	// KVal is a stored value.
	KVal struct {
		Key   string
		Value Value
	}
	// Array holds values that all have type Elem.
	Array struct {
		Elem  Type
		Items []Value
	}
	// Query asks for Keys, narrowed by Qualifiers.
	Query struct {
		Keys       []string
		Qualifiers []Info
	}
	// Envar is a change to an environment variable.
	Envar struct {
		Name, Value string
		Separator   byte
	}
)

// InfoRequired in an Info's Flags means that the attribute may not be ignored.
const InfoRequired = 1

// Type implements [Value].
func (v Number) Type() Type { return v.Kind }

// Type implements [Value].
func (v Real) Type() Type { return v.Kind }

// Type implements [Value].
func (Undefined) Type() Type { return TypeUndefined }

// Type implements [Value].
func (String) Type() Type { return TypeString }

// Type implements [Value].
func (Namespace) Type() Type { return TypeNamespace }

// Type implements [Value].
func (Bytes) Type() Type { return TypeBytes }

// Type implements [Value].
func (CompressedBytes) Type() Type { return TypeCompressedBytes }

// Type implements [Value].
func (Timeval) Type() Type { return TypeTimeval }

// Type implements [Value].
func (Boxed) Type() Type { return TypeValue }

// Type implements [Value].
func (Proc) Type() Type { return TypeProc }

// Type implements [Value].
func (App) Type() Type { return TypeApp }

// Type implements [Value].
func (Info) Type() Type { return TypeInfo }

// Type implements [Value].
func (PData) Type() Type { return TypePData }

// Type implements [Value].
func (Buffer) Type() Type { return TypeBuffer }

// Type implements [Value].
func (KVal) Type() Type { return TypeKVal }

// Type implements [Value].
func (Array) Type() Type { return TypeArray }

// Type implements [Value].
func (Query) Type() Type { return TypeQuery }

// Type implements [Value].
func (Envar) Type() Type { return TypeEnvar }
