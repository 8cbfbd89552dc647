package pmix

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var formats = []Format{{V3, false}, {V3, true}, {V4, false}, {V4, true}, {V41, false}, {V41, true}}

func vectorValues() map[string]Value {
	proc := Proc{"job", RankWildcard}
	info := Info{"k", InfoRequired, Uint16(300)}
	signed := func(t Type, v int64) Value { return Boxed{Number{t, uint64(v)}} }
	return map[string]Value{
		"bool": Boxed{Bool(true)}, "string": Boxed{String("hi")}, "size": Boxed{Size(300)},
		"pid": signed(TypePID, 4242), "int": Boxed{Int(-2)}, "uint": signed(TypeUint, 7),
		"int8": signed(TypeInt8, -128), "int16": signed(TypeInt16, -300), "int64": signed(TypeInt64, math.MinInt64),
		"uint64": Boxed{Number{TypeUint64, math.MaxUint64}}, "double": Boxed{Real{TypeDouble, "1.500000"}},
		"timeval": Boxed{Timeval{3, 4}}, "time": signed(TypeTime, 1000), "status": Boxed{StatusValue(StatusNotFound)},
		"proc": Boxed{proc}, "bytes": Boxed{Bytes{1, 2}}, "envar": Boxed{Envar{"N", "v", ':'}},
		"sizes": Boxed{Array{TypeSize, []Value{Size(1), Size(128)}}}, "infos": Boxed{ArrayOf([]Info{info})},
		"info": info, "pdata": PData{proc, "k", info.Value},
		"app":   App{"a", []string{"a", "b c"}, []string{"X=1"}, "/", 3, []Info{info}},
		"query": Query{[]string{"a", "b c"}, []Info{info}},
	}
}

func TestVectorsFromLibpmix(t *testing.T) {
	text, err := os.ReadFile("testdata/vectors.txt")
	if err != nil {
		t.Fatal(err)
	}
	values, seen := vectorValues(), 0
	for line := range strings.Lines(string(text)) {
		if line[0] == '#' {
			continue
		}
		seen++
		fields := strings.Fields(line)
		dialect, described := strings.CutSuffix(fields[0], "+described")
		format, want := Format{Dialect(dialect), described}, values[fields[1]]
		if got := hex.EncodeToString(format.NewEncoder().Item(want).Payload()); got != fields[2] {
			t.Errorf("%s %s: encoded as %s, want %s", fields[0], fields[1], got, fields[2])
		}
		packed, _ := hex.DecodeString(fields[2])
		d := format.NewDecoder(packed)
		if diff := cmp.Diff(want, d.Item(want.Type())); diff != "" || d.More() {
			t.Errorf("%s %s: decoded with error %v and difference %s", fields[0], fields[1], d.Err(), diff)
		}
	}
	if want := len(values) * len(formats); seen != want {
		t.Errorf("%d vectors, want %d", seen, want)
	}
}

// generator makes values that every dialect can carry.
type generator struct{ *rand.Rand }

func several[T any](g generator, depth int, one func() T) (l []T) {
	for range g.IntN(max(1, 4-depth)) {
		l = append(l, one())
	}
	return l
}

func (g generator) text() string { return strings.Repeat("é ;", g.IntN(3)*g.IntN(40)) }
func (g generator) proc() Proc   { return Proc{g.text(), Rank(g.Uint32())} }

func (g generator) kind() Type {
	compound := []Type{
		TypeUndefined, TypeString, TypeFloat, TypeTimeval, TypeValue, TypeProc, TypeApp, TypeInfo,
		TypePData, TypeBuffer, TypeBytes, TypeKVal, TypeArray, TypeQuery, TypeEnvar,
	}
	if t := Type(g.IntN(len(integers))); t.integer().width > 0 {
		return t
	}
	return compound[g.IntN(len(compound))]
}

func (g generator) value(t Type, depth int) Value {
	inner := func() Value {
		if depth > 4 {
			return Undefined{}
		}
		return g.value(g.kind(), depth+1)
	}
	info := func() Info { return Info{g.text(), g.Uint32(), inner()} }
	switch t {
	case TypeUndefined:
		return Undefined{}
	case TypeString:
		return String(g.text())
	case TypeFloat:
		return Real{t, "0.25"}
	case TypeTimeval:
		return Timeval{-g.Int64(), g.Int64()}
	case TypeValue:
		return Boxed{inner()}
	case TypeProc:
		return g.proc()
	case TypeApp:
		return App{g.text(), several(g, 0, g.text), several(g, 0, g.text), g.text(), g.Int32(), several(g, depth, info)}
	case TypeInfo:
		return info()
	case TypePData:
		return PData{g.proc(), g.text(), inner()}
	case TypeBuffer:
		return Buffer{g.IntN(2) == 0, []byte("x" + g.text())}
	case TypeBytes:
		return Bytes("\x00" + g.text())
	case TypeKVal:
		return KVal{g.text(), inner()}
	case TypeArray:
		elem := max(g.kind(), TypeBool)
		return Array{elem, several(g, depth, func() Value { return g.value(elem, depth+1) })}
	case TypeQuery:
		return Query{several(g, 0, g.text), several(g, depth, info)}
	case TypeEnvar:
		return Envar{g.text(), g.text(), byte(g.Uint32())}
	default:
		return Number{t, t.integer().narrow(uint64(int64(g.Uint64()) >> g.IntN(64)))}
	}
}

func TestValuesRoundTripAndTruncationIsNoticed(t *testing.T) {
	for seed := range uint64(600) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		want := g.value(max(g.kind(), TypeBool), 0)
		for _, format := range formats {
			packed := format.NewEncoder().Item(want).Payload()
			d := format.NewDecoder(packed)
			if diff := cmp.Diff(want, d.Item(want.Type())); diff != "" || d.More() {
				t.Fatalf("seed %d, %v: error %v, difference %s", seed, format, d.Err(), diff)
			}
			d = format.NewDecoder(packed[:g.IntN(len(packed))])
			d.Item(want.Type())
			if !errors.Is(d.Err(), ErrMalformed) {
				t.Fatalf("seed %d, %v: a truncated item gave %v", seed, format, d.Err())
			}
		}
	}
}

func TestListsAndNestedPayloadsRoundTrip(t *testing.T) {
	type message struct {
		Event    Event
		Keys     []string
		Statuses []Status
		Procs    []Proc
		Blob     []KVal
		Buffer   []KVal
	}
	kvals := []KVal{{"a", Uint32(1)}, {"b", String("x")}}
	want := message{
		RanksEvent(EventRanksFailed, "job", "0-2", "why"), []string{"p", "q"},
		[]Status{StatusTimeout, EventMessage}, nil, kvals, kvals,
	}
	for _, f := range formats {
		e := f.NewEncoder().Event(want.Event).Keys(want.Keys).Statuses(want.Statuses).Procs(nil)
		d := f.NewDecoder(e.Blob(f.NewEncoder().KVals(kvals)).Buffer(f.NewEncoder().KVals(kvals)).Payload())
		got := message{d.Event(), d.Keys(), d.Statuses(), d.Procs(), d.Blob().KVals(), d.Buffer().KVals()}
		if diff := cmp.Diff(want, got); diff != "" || d.Err() != nil || d.More() {
			t.Errorf("%v: error %v, difference %s", f, d.Err(), diff)
		}
	}
}

func TestV3GetsOlderTypes(t *testing.T) {
	v3 := Format{V3, true}
	d := v3.NewDecoder(v3.NewEncoder().KVals([]KVal{{"n", Namespace("job")}, {"z", CompressedBytes{1}}}).Payload())
	if diff := cmp.Diff([]KVal{{"n", String("job")}, {"z", Bytes{1}}}, d.KVals()); diff != "" {
		t.Error(diff)
	}
}

// foreign is a value of any type code, laid out as bytes.
type foreign struct {
	Bytes
	kind Type
}

func (f foreign) Type() Type { return f.kind }

func compressed(plain string, stated uint32) Value {
	packed := bytes.NewBuffer(binary.NativeEndian.AppendUint32(nil, stated))
	z := zlib.NewWriter(packed)
	_, _ = z.Write([]byte(plain))
	_ = z.Close()
	return foreign{packed.Bytes(), TypeCompressedString}
}

func TestCompressedStringIsInflated(t *testing.T) {
	want := strings.Repeat("long ", 20000)
	d := formats[0].NewDecoder(formats[0].NewEncoder().Item(KVal{"k", compressed(want, uint32(len(want)))}).Payload())
	if got := d.KVals(); d.Err() != nil || got[0].Value != String(want) {
		t.Errorf("error %v, or another string", d.Err())
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	var deep Value = Undefined{}
	for range MaxDepth {
		deep = Boxed{deep}
	}
	for name, c := range map[string]struct {
		value Value
		want  error
	}{
		"too deep":          {deep, ErrLimit},
		"unknown type":      {foreign{nil, 999}, ErrUnknownType},
		"inflates too far":  {compressed("x", MaxInflated+1), ErrLimit},
		"longer than said":  {compressed("xyz", 2), ErrMalformed},
		"shorter than said": {compressed("xyz", 4), ErrMalformed},
		"not zlib":          {foreign{Bytes("12\x00\x00zzzz"), TypeCompressedString}, ErrMalformed},
	} {
		for _, f := range formats {
			d := f.NewDecoder(f.NewEncoder().Item(KVal{"k", c.value}).Payload())
			d.KVals()
			if !errors.Is(d.Err(), c.want) {
				t.Errorf("%s, %v: got %v, want %v", name, f, d.Err(), c.want)
			}
		}
	}
}

func TestElementLimitSpansNestedPayloads(t *testing.T) {
	f := Format{Dialect: V41}
	d := f.NewDecoder(f.NewEncoder().Blob(f.NewEncoder().KVals([]KVal{{"k", Bool(true)}})).Payload())
	d.elements = MaxElements - 2
	d.Blob().KVals()
	if !errors.Is(d.Err(), ErrLimit) {
		t.Errorf("got %v, want ErrLimit", d.Err())
	}
}

func FuzzDecoder(f *testing.F) {
	for i, format := range formats {
		for _, v := range vectorValues() {
			f.Add(uint8(i), format.NewEncoder().Item(KVal{"k", v}).Payload())
		}
		f.Add(uint8(i), format.NewEncoder().Item(KVal{"k", compressed("abc", 3)}).Payload())
	}
	f.Fuzz(func(t *testing.T, which uint8, payload []byte) {
		format := formats[int(which)%len(formats)]
		format.NewDecoder(payload).Event()
		format.NewDecoder(payload).Keys()
		d := format.NewDecoder(payload)
		first := d.KVals()
		if d.Err() != nil {
			return
		}
		stored := Format{Dialect: V41}
		again := stored.NewDecoder(stored.NewEncoder().KVals(first).Payload())
		if diff := cmp.Diff(first, again.KVals()); diff != "" {
			t.Errorf("changed by re-encoding: %s", diff)
		} else if again.Err() != nil {
			t.Errorf("cannot decode its own encoding: %v", again.Err())
		}
	})
}
