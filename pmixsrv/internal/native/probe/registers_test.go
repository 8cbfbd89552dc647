package probe

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
)

// In these tests a register holds 100 more than its DWARF number.
const testPC = 0xc0de

func wantedSample(arch unwind.Arch) unwind.Sample {
	s := unwind.Sample{Arch: arch, PC: testPC, Registers: unwind.Registers{}}
	for n := range map[unwind.Arch]uint64{unwind.AMD64: 16, unwind.ARM64: 32}[arch] {
		s.Registers[n] = 100 + n
	}
	return s
}

func encode(t testing.TB, values ...uint64) []byte {
	data, err := binary.Append(nil, binary.NativeEndian, values)
	must(t, err)
	return data
}

// perfRecord is a sample with a stack of 16 bytes, of which 8 are filled.
func perfRecord(t testing.TB, goarch string) []byte {
	// AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS, then R8 to R15.
	all := []uint64{100, 103, 102, 101, 104, 105, 106, 107, testPC, 0, 0, 0, 0, 0, 0, 0, 108, 109, 110, 111, 112, 113, 114, 115}
	if goarch == "arm64" { // X0 to X29, LR, SP, PC
		all = nil
		for n := range uint64(32) {
			all = append(all, 100+n)
		}
		all = append(all, testPC)
	}
	words := []uint64{unix.PERF_SAMPLE_REGS_ABI_64}
	for mask := architectures[goarch].perfMask; mask != 0; mask &= mask - 1 {
		words = append(words, all[bits.TrailingZeros64(mask)])
	}
	return record(unix.PERF_RECORD_SAMPLE, encode(t, append(words, 16, 7, 0, 8)...))
}

func record(kind uint32, body []byte) []byte {
	header := binary.NativeEndian.AppendUint32(nil, kind)
	header = binary.NativeEndian.AppendUint16(header, 0)
	header = binary.NativeEndian.AppendUint16(header, uint16(8+len(body)))
	return append(header, body...)
}

func TestPerfRegisters(t *testing.T) {
	for goarch, a := range architectures {
		records := append(record(unix.PERF_RECORD_THROTTLE, make([]byte, 24)), perfRecord(t, goarch)...)
		body := sampleRecord(records)
		got, err := a.parseSample(body)
		must(t, err)
		want := wantedSample(a.arch)
		want.Stack = encode(t, 7)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", goarch, diff)
		}
		for size := range len(body) {
			if _, err := a.parseSample(body[:size]); err == nil {
				t.Errorf("%s: the first %d bytes were accepted", goarch, size)
			}
		}
	}
}

func checkPtraceOrder(t *testing.T, a *architecture, words []uint64) {
	t.Helper()
	if len(words) != len(a.ptraceOrder) {
		t.Fatalf("%d registers, want %d", len(a.ptraceOrder), len(words))
	}
	if diff := cmp.Diff(wantedSample(a.arch), a.sample(a.ptraceOrder, words)); diff != "" {
		t.Error(diff)
	}
}

func TestPtraceRegistersOfARM64(t *testing.T) {
	var words []uint64 // X0 to X30, SP, PC, PSTATE
	for n := range uint64(32) {
		words = append(words, 100+n)
	}
	checkPtraceOrder(t, architectures["arm64"], append(words, testPC, 0))
}

func TestDebugRegisters(t *testing.T) {
	addresses := [MaxBreakpoints]uint64{0x1000, 0, 0x3000, 0x4000}
	if got := x86DebugControl(addresses); got != 0b1010001 {
		t.Errorf("DR7 is %#b", got)
	}
	if got := armDebugState(addresses[:2]); !slices.Equal(got, []uint64{0, 0x1000, 0x1e5, 0, 0x1e4}) {
		t.Errorf("user_hwdebug_state is %#x", got)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for want, err := range map[string]error{
		"perf_event_paranoid is 3": explainPerf(unix.EACCES, 3),
		"seccomp or":               explainPerf(unix.EPERM, 2),
		"lacks perf":               explainPerf(unix.ENOSYS, 0),
		"no debug register":        explainPerf(unix.ENOSPC, 2),
		"ptrace_scope is 2":        refused(ptraceCause(2)),
	} {
		if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzPerfRecords(f *testing.F) {
	for goarch := range architectures {
		f.Add(perfRecord(f, goarch))
	}
	f.Fuzz(func(t *testing.T, records []byte) {
		for _, a := range architectures {
			s, err := a.parseSample(sampleRecord(records))
			if err == nil && len(s.Stack) >= len(records) {
				t.Errorf("%d bytes of stack in %d", len(s.Stack), len(records))
			}
		}
	})
}
