package unwind

import (
	"encoding/hex"
	"strings"
	"testing"
)

func fromHex(text string) []byte {
	return must(hex.DecodeString(strings.ReplaceAll(text, " ", "")))
}

var expressions = []struct {
	name, code string
	want       int64
	fails      bool
}{
	{name: "a stub of the PLT after its push", code: "7708 8000 3f 1a 3b 2a 33 24 22", want: 0x1010},
	{name: "deref", code: "7708 06", want: 0x0f0e0d0c0b0a0908},
	{name: "deref_size", code: "7701 9402", want: 0x0201},
	{name: "bregx", code: "9207 78", want: 0xff8},
	{name: "constants", code: "08ff 09ff 22 0b feff 22 108001 22 117f 22 2305", want: 384},
	{name: "signed division", code: "09f9 32 1b", want: -3},
	{name: "modulo and product", code: "37 34 1d 35 1e", want: 15},
	{name: "shifts", code: "09f0 32 26 19 31 25", want: 2},
	{name: "bits", code: "35 33 27 38 21 20 1f", want: 15},
	{name: "swap", code: "31 35 16 1c", want: 4},
	{name: "rot", code: "31 32 34 17 1c 1c", want: 5},
	{name: "over, pick, dup and drop", code: "31 34 14 1501 12 13 1c", want: -3},
	{name: "comparisons", code: "09ff 31 2d 31 31 2c 22 31 31 2b 22 31 31 29 22 31 31 2e 22", want: 3},
	{name: "a loop that ends", code: "33 31 1c 12 28faff 96", want: 0},
	{name: "a loop that does not", code: "2ffdff", fails: true},
	{name: "a jump outside", code: "31 2f0100", fails: true},
	{name: "nothing", code: "", fails: true},
	{name: "too few operands", code: "31 22", fails: true},
	{name: "division by zero", code: "31 30 1b", fails: true},
	{name: "an unknown register", code: "7600", fails: true},
	{name: "memory that was not copied", code: "7709 06", fails: true},
	{name: "an unknown operation", code: "31 31 ff", fails: true},
	{name: "a missing operand", code: "0c00", fails: true},
}

func evaluateOnSample(code []byte) (uint64, bool) {
	var registers registerSet
	registers.set(AMD64.StackPointer(), 0x1000)
	registers.set(amd64PC, 0x40b)
	return evaluate(code, &registers, stackCopy{start: 0x1000, data: fromHex("000102030405060708090a0b0c0d0e0f")})
}

func TestExpressions(t *testing.T) {
	for _, e := range expressions {
		got, ok := evaluateOnSample(fromHex(e.code))
		if ok == e.fails || ok && int64(got) != e.want {
			t.Errorf("%s: got %d, %t", e.name, int64(got), ok)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, e := range expressions {
		f.Add(fromHex(e.code))
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		got, ok := evaluateOnSample(code)
		again, stillOK := evaluateOnSample(append([]byte{opNop}, code...))
		if ok && stillOK && got != again {
			t.Errorf("got %d, but %d after a nop", got, again)
		}
	})
}
