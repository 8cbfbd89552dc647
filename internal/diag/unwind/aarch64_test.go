package unwind

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// emulate runs wait.c for aarch64, and returns what dump_arm64.c prints.
func emulate(t testing.TB, program, way string) (p *Process, interrupted, handler Sample) {
	t.Helper()
	out := strings.SplitN(run(t, "qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu", program, way), "\n", 3)
	mappings := must(parseMaps(strings.NewReader(out[2]), func([]byte) bool { return true }))
	return newFiles(t).newProcess(mappings, location{program: program}), parseDump(out[0]), parseDump(out[1])
}

func parseDump(line string) Sample {
	fields := strings.Fields(line)
	s := Sample{Arch: ARM64, PC: must(strconv.ParseUint(fields[1], 16, 64)), Registers: Registers{}, Stack: must(hex.DecodeString(fields[34]))}
	for i, field := range fields[2:34] {
		s.Registers[uint64(i)] = must(strconv.ParseUint(field, 16, 64))
	}
	return s
}

func compileARM64(t testing.TB, flags string) string {
	return compile(t, "aarch64-linux-gnu-gcc -g "+flags, "wait.c", "testdata/dump_arm64.c")
}

func TestAarch64(t *testing.T) {
	for _, flags := range []string{
		"-O0", "-O2", "-O2 -static -fomit-frame-pointer", "-O2 -mbranch-protection=standard", "-O0 -mbranch-protection=pac-ret+leaf+b-key",
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			program := compileARM64(t, flags)
			for _, way := range simpleWays {
				t.Run(way, func(t *testing.T) {
					p, interrupted, handler := emulate(t, program, way)
					whole := expectFrames(t, p, interrupted, program, waitFrames(way))
					expectFrames(t, p, asleep(interrupted), program, waitFrames(way))

					through := p.Unwind(handler)
					if !through.Complete || through.Frames[0].Function != "dump" || !slices.Equal(through.Frames[2:], whole.Frames) {
						t.Errorf("from the handler got %+v\nwant it, the trampoline and %+v", through, whole)
					}
					if strings.Contains(flags, "branch-protection") && !hasSignedAddress(interrupted, whole) {
						t.Error("the emulator signed no return address")
					}
				})
			}
		})
	}
}

func hasSignedAddress(s Sample, stack Stack) bool {
	for bytes := range slices.Chunk(s.Stack, 8) {
		word := sliceCursor(bytes).unsigned(8)
		if word>>48 != 0 && slices.ContainsFunc(stack.Frames, func(f Frame) bool { return f.PC == word<<16>>16 }) {
			return true
		}
	}
	return false
}

// A leaf function and a stub of the PLT have their return address only in the link register.
func TestAarch64LinkRegister(t *testing.T) {
	t.Parallel()
	program := compileARM64(t, "-O2")
	p, s, _ := emulate(t, program, "read")
	callers := p.Unwind(s).Frames[1:]
	s.Stack = s.Stack[callers[0].SP-s.Registers[ARM64.StackPointer()]:]
	s.Registers = Registers{ARM64.StackPointer(): callers[0].SP, arm64LR: callers[0].PC}

	o, _ := p.locate(callers[0].PC)
	plt := o.Section(".plt")
	for name, pc := range map[string]uint64{
		"leaf": p.Exports(program, Select(func(string) bool { return true }))["fault"],
		"stub": callers[0].PC - callers[0].Offset + plt.Addr + plt.Size - 8,
	} {
		s.PC = pc
		stack := p.Unwind(s)
		if !stack.Complete || !slices.Equal(stack.Frames[1:], callers) {
			t.Errorf("in a %s got %+v\nwant callers %+v", name, stack, callers)
		}
		stack = p.Unwind(asleep(s))
		if stack.Complete || len(stack.Frames) != 1 {
			t.Errorf("in a %s without the link register got %+v", name, stack)
		}
	}
}
