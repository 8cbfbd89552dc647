package unwind

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"os"
	"path"
	"testing"
)

// memoryObject returns the object of a file's bytes, or nil.
func memoryObject(data []byte) *object {
	im, err := newImage(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	o := newObject(im, new(int))
	o.debug = &debugInfo{image: im}
	return o
}

func TestLinesAgreeWithDebugDwarf(t *testing.T) {
	for command, source := range map[string]string{
		"gcc -O2 -gdwarf-2":            "wait.c",
		"g++ -O2 -gdwarf-4":            "wait.cc",
		"g++ -O0 -gdwarf-5":            "wait.cc",
		"aarch64-linux-gnu-gcc -O2 -g": "wait.c",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			program := compile(t, command, source)
			file := must(elf.Open(program))
			defer file.Close()
			data := must(file.DWARF())
			unit := must(data.Reader().Next())
			lines := must(data.LineReader(unit))
			o := memoryObject(must(os.ReadFile(program)))

			compared := 0
			var row, next dwarf.LineEntry
			check(t, lines.Next(&row))
			for ; lines.Next(&next) == nil; row = next {
				if row.EndSequence || row.Address == next.Address || row.Line == 0 {
					continue
				}
				want := place{file: row.File.Name, line: row.Line}
				if !path.IsAbs(want.file) {
					want.file = path.Join(must(os.Getwd()), want.file)
				}
				for _, address := range []uint64{row.Address, next.Address - 1} {
					got := o.placeAt(address)
					if got != want {
						t.Fatalf("%#x is at %v, want %v", address, got, want)
					}
					compared++
				}
			}
			if compared < 20 {
				t.Errorf("compared only %d addresses", compared)
			}
		})
	}
}
