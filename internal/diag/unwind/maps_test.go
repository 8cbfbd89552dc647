package unwind

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const mapsText = `00400000-00401000 r--p 00000000 103:02 17                         /bin/a
00401000-00402000 r-xp 00001000 103:02 17                         /bin/a
00401000-00403000 r-xp 00001000 103:02 17                         /bin/a
7f0000000000-7f0000001000 r-xp 0002a000 00:1f 18446744073709551615 /two  spaces\012.so (deleted)
7f0000001000-7f0000002000 rwxp 00000000 00:00 0 
7ffc00000000-7ffc00002000 r-xp 00000000 00:00 0                   [vdso]
ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0           [vsyscall]
`

func TestMaps(t *testing.T) {
	got := must(parseMaps(strings.NewReader(mapsText), executable))
	want := []mapping{
		{start: 0x401000, end: 0x402000, offset: 0x1000, id: fileID{unix.Mkdev(0x103, 2), 17}, path: "/bin/a"},
		{start: 0x7f0000000000, end: 0x7f0000001000, offset: 0x2a000, id: fileID{0x1f, 1<<64 - 1}, path: "/two  spaces\n.so"},
		{start: 0x7f0000001000, end: 0x7f0000002000},
		{start: 0x7ffc00000000, end: 0x7ffc00002000, path: "[vdso]"},
		{start: 0xffffffffff600000, end: 0xffffffffff601000},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func FuzzMaps(f *testing.F) {
	f.Add(mapsText)
	f.Add("2-1 r-xp 0 0:0 0")
	f.Fuzz(func(t *testing.T, text string) {
		mappings, _ := parseMaps(strings.NewReader(text), executable)
		var end uint64
		for _, m := range mappings {
			if m.start < end || m.end <= m.start {
				t.Fatalf("out of order: %+v", mappings)
			}
			end = m.end
		}
	})
}
