package unwind

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"runtime/metrics"
	"slices"
	"testing"
)

// These targets call below the exported functions, which would hide a panic.

// loadAddress is where memoryProcess maps its file.
const loadAddress = 0x10000

// memoryProcess maps the whole of an object's file.
func memoryProcess(o *object, size int) *Process {
	p := NewFiles().newProcess([]mapping{{start: loadAddress, end: loadAddress + uint64(size), path: "/program"}}, location{})
	p.objects[objectKey{path: "/program"}] = o
	return p
}

func checkStack(t *testing.T, p *Process, stack Stack) {
	if len(stack.Frames) == 0 || len(stack.Frames) > maxFrames {
		t.Fatalf("got %d frames", len(stack.Frames))
	}
	for _, f := range stack.Frames[1:] {
		if p.mappingAt(f.PC) == nil {
			t.Fatalf("a frame is outside the code: %+v", stack)
		}
	}
}

// examine makes every kind of lookup in a file, and returns the bytes that were allocated.
func examine(t *testing.T, data []byte, offset uint16) uint64 {
	before := allocatedBytes()
	o := memoryObject(data)
	if o != nil {
		p := memoryProcess(o, len(data))
		pc := loadAddress + uint64(offset)
		stack := bytes.Repeat(binary.LittleEndian.AppendUint64(nil, pc), 32)
		checkStack(t, p, p.walk(Sample{Arch: o.arch, PC: pc, Registers: Registers{o.arch.StackPointer(): 0x8000}, Stack: stack}))
		address, _ := o.codeAddress(uint64(offset))
		o.findNames([]uint64{address})
		o.placeAt(address)
		o.imports(func(string) bool { return true })
		o.functions(func(string) bool { return true })
		o.buildID()
		o.debugLink()
	}
	return allocatedBytes() - before
}

func allocatedBytes() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

// smallLibrary returns a library's bytes, and an offset in the middle of its function.
func smallLibrary(t testing.TB, command string) ([]byte, uint16) {
	flags := " -shared -fPIC -nostdlib -DNAME=f -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16"
	data := must(os.ReadFile(compile(t, command+flags, "library.c")))
	return data, uint16(memoryObject(data).functions(func(string) bool { return true })["f"] + 12)
}

func FuzzELF(f *testing.F) {
	for _, command := range []string{
		"gcc -gdwarf-5", "gcc -gdwarf-4 -gz -Wl,--no-eh-frame-hdr", "aarch64-linux-gnu-gcc -gdwarf-3 -mbranch-protection=standard",
	} {
		data, offset := smallLibrary(f, command)
		f.Add(data, offset)
	}
	f.Fuzz(func(t *testing.T, data []byte, offset uint16) {
		allocated := examine(t, data, offset)
		if allocated > 64<<20 {
			t.Errorf("a file of %d bytes took %d", len(data), allocated)
		}
	})
}

// A size or count that is as large as it can be is the usual way to exhaust a reader.
func TestHugeFieldsCostLittle(t *testing.T) {
	data, offset := smallLibrary(t, "gcc -gdwarf-5")
	for _, huge := range []string{"\xff\xff\xff\x7f", "\xff\xff\xff\xff\xff\xff\x7f"} {
		for i := range data {
			damaged := slices.Clone(data)
			copy(damaged[i:], huge)
			allocated := examine(t, damaged, offset)
			if allocated > 16<<20 {
				t.Errorf("%x at %d took %d bytes", huge, i, allocated)
			}
		}
	}
}

func TestDecompressionIsLimited(t *testing.T) {
	data, _ := smallLibrary(t, "gcc -g3 -gz")
	section := memoryObject(data).debugSection("str")
	if section.Flags&elf.SHF_COMPRESSED == 0 || section.Size < 1000 {
		t.Fatalf("the section is %+v", section.SectionHeader)
	}
	for allowed, wantFailure := range map[budget]bool{windowBytes + 999: false, windowBytes + 998: true} {
		c := sectionCursor(section, &allowed)
		c.seek(999)
		c.byte()
		if c.failed != wantFailure {
			t.Errorf("with %d bytes to spare, failed is %t", allowed, c.failed)
		}
	}
}

func FuzzStack(f *testing.F) {
	var processes []*Process
	var arches []Arch
	for i, compiler := range []string{"gcc", "aarch64-linux-gnu-gcc"} {
		data := must(os.ReadFile(compile(f, compiler+" -O1 -fno-omit-frame-pointer -fPIE -pie", "wait.c")))
		o := memoryObject(data)
		processes = append(processes, memoryProcess(o, len(data)))
		arches = append(arches, o.arch)
		var stack []byte
		for _, address := range o.functions(func(string) bool { return true }) {
			stack = binary.LittleEndian.AppendUint64(stack, 0x8000+uint64(len(stack))+16)
			stack = binary.LittleEndian.AppendUint64(stack, loadAddress+address+24)
			f.Add(uint8(i), uint16(address+24), i == 0, slices.Clone(stack))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, offset uint16, hasRegisters bool, stack []byte) {
		p, arch := processes[which%2], arches[which%2]
		s := Sample{Arch: arch, PC: loadAddress + uint64(offset), Registers: Registers{arch.StackPointer(): 0x8000}, Stack: stack}
		if hasRegisters {
			s.Registers[arch.framePointer()] = 0x8000
			s.Registers[arm64LR] = s.PC
		}
		checkStack(t, p, p.walk(s))
	})
}
