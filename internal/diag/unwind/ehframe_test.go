package unwind

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// What gcc writes for x86-64, after the length. The FDE covers 0x1000 to 0x1100 when it is at fdeAddress.
const (
	cieHex     = "00000000 01 7a5200 01 78 10 01 1b 0c0708 9001"
	fdeHex     = "ffffffff f8efffff 00010000 00"
	fdeAddress = 0x2000
)

func record(body []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func ruleAfter(program string) *rule {
	entry := parseFrameEntry(record(fromHex(cieHex)), record(fromHex(fdeHex+program)), fdeAddress)
	if entry == nil {
		return nil
	}
	return entry.ruleAt(0x10ff)
}

var cfaPrograms = []struct {
	name, program string
	register      uint64
	want          frame.Rule
	offset        int64
}{
	{"restore gives the CIE's rule", "9005 41 d0", amd64PC, frame.RuleOffset, -8},
	{"restore without one leaves the value", "8602 41 0606", amd64RBP, frame.RuleSameVal, 0},
	{"undefined", "0710", amd64PC, frame.RuleUndefined, 0},
	{"val_offset is scaled", "140640", amd64RBP, frame.RuleValOffset, -512},
	{"negate_ra_state", "2d 862d", amd64RBP, frame.RuleOffset, -360},
	{"a vector register", "054802 8602", amd64RBP, frame.RuleOffset, -16},
	{"remember_state", "8602 0a 8603 0b", amd64RBP, frame.RuleOffset, -16},
}

func TestCFAPrograms(t *testing.T) {
	for _, c := range cfaPrograms {
		r := ruleAfter(c.program)
		matches := func(s savedRegister) bool { return s.number == c.register && s.Rule == c.want && s.Offset == c.offset }
		if r == nil || r.begin != 0x1000 || !slices.ContainsFunc(r.saved, matches) {
			t.Errorf("%s: got %+v", c.name, r)
		}
	}
}

func TestBadCFAPrograms(t *testing.T) {
	for name, program := range map[string]string{
		"nothing to restore":  "0b",
		"too much remembered": strings.Repeat("0a", maxRememberedRows+1),
		"a long expression":   "0f 8102" + strings.Repeat("96", maxExpressionBytes+1),
		"a missing operand":   "0c07",
		"an unknown opcode":   "1d",
	} {
		r := ruleAfter(program)
		if r != nil {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func FuzzFrameEntry(f *testing.F) {
	for _, c := range cfaPrograms {
		f.Add(fromHex(cieHex), fromHex(fdeHex+c.program))
	}
	f.Add(fromHex(cieHex), fromHex(fdeHex+"0f03770806 1006027600"))
	f.Fuzz(func(t *testing.T, cie, fde []byte) {
		if len(cie) < 8 || len(fde) < 8 {
			return
		}
		entry := parseFrameEntry(record(cie), record(fde), fdeAddress)
		if entry == nil {
			return
		}
		r := entry.ruleAt(entry.End() - 1)
		if r == nil {
			return
		}
		if len(r.saved) > registerCount {
			t.Errorf("%d registers have rules", len(r.saved))
		}
		registers := registerSet{known: 1<<registerCount - 1}
		r.caller(AMD64, &registers, stackCopy{data: bytes.Repeat([]byte{1}, 256)})
	})
}
