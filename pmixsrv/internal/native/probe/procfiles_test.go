package probe

import (
	"errors"
	"strings"
	"testing"
)

func TestParseBlocked(t *testing.T) {
	for text, want := range map[string]blocked{
		"230 0x0 0x1 0x2 0x3 0x4 0xffffffffffffff9c 0x7ffc10 0x7f20\n": {230, [6]uint64{0, 1, 2, 3, 4, 1<<64 - 100}, 0x7ffc10, 0x7f20},
		"-1 0x7ffc10 0x7f20\n": {call: -1, sp: 0x7ffc10, pc: 0x7f20},
	} {
		got, err := parseBlocked(strings.NewReader(text))
		if got != want || err != nil {
			t.Errorf("%q: got %x, %v", text, got, err)
		}
	}
	if _, err := parseBlocked(strings.NewReader("running\n")); !errors.Is(err, errAwake) {
		t.Errorf("running: %v", err)
	}
	for _, text := range []string{"", "0 0x1 0x2\n", "-1 0x1 0x2 0x3\n"} {
		if _, err := parseBlocked(strings.NewReader(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestFindMapping(t *testing.T) {
	got, err := findMapping(strings.NewReader(smapsExample), 0x7f0000000000)
	if err != nil || got.Path != "/dev/shm/Referenced: 1 kB" || got.Anonymous() || !got.Writable {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := findMapping(strings.NewReader(smapsExample), 0xc00000); !errors.Is(err, errUnmapped) {
		t.Errorf("just past a mapping: %v", err)
	}
	if _, err := findMapping(strings.NewReader(strings.Repeat("x", maxLine+1)), 0); err == nil || errors.Is(err, errUnmapped) {
		t.Errorf("too long a line: %v", err)
	}
}

func FuzzProcFiles(f *testing.F) {
	f.Add(smapsExample, uint64(0x400000))
	f.Add("-1 0x7ffc10 0x7f20\n", uint64(0))
	f.Add("TracerPid:\t7\nvoluntary_ctxt_switches:\t1\nrchar: 12\nsyscr: 1\n", uint64(0))
	f.Fuzz(func(t *testing.T, text string, address uint64) {
		_, _ = parseBlocked(strings.NewReader(text))
		_, _ = parseStatus(strings.NewReader(text))
		_, _ = parseSwept(strings.NewReader(text))
		counts, _ := parseFileCounts(strings.NewReader(text))
		if counts.bytes < 1<<62 && counts.stored < 1<<62 && counts.movedSince(counts) {
			t.Errorf("%+v moved with no change", counts)
		}
		m, err := findMapping(strings.NewReader(text), address)
		if err == nil && (address < m.Start || address >= m.End) {
			t.Errorf("%#x is not in %+v", address, m)
		}
	})
}
