package apinfo

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
)

// sample lays out three ranks, cyclic over two nodes, by byte offset and not
// through the package's structs. Version 5 has a longer header, and grow
// lengthens the records as a later release might.
func sample(version uint32, grow int) []byte {
	order := binary.NativeEndian
	file := make([]byte, 136)
	if version == 5 {
		file = make([]byte, 160)
	}
	order.PutUint32(file, version)
	addTable := func(at int, records ...[]byte) {
		order.PutUint64(file[at:], uint64(len(records[0])+grow))
		order.PutUint64(file[at+8:], uint64(len(file)))
		order.PutUint32(file[at+16:], uint32(len(records)))
		for _, r := range records {
			file = append(append(file, r...), make([]byte, grow)...)
		}
	}
	ints := func(a, b, c uint32) []byte {
		return order.AppendUint32(order.AppendUint32(order.AppendUint32(nil, a), b), c)
	}
	node := func(name string) []byte {
		return []byte("\xff\xff\xff\xff" + name + strings.Repeat("\x00", 64-len(name)))
	}
	addTable(40, ints(2, 1, 1), ints(1, 1, 1))
	addTable(64, ints(0, 0, 0), ints(0, 0, 1), ints(1, 1, 0))
	addTable(88, node("n1"), node("nid000002"))
	order.PutUint64(file[8:], uint64(len(file)))
	return file
}

func TestPlaces(t *testing.T) {
	for _, file := range [][]byte{sample(1, 0), sample(5, 0), sample(5, 8)} {
		for rank, want := range []Place{{3, "n1"}, {3, "nid000002"}, {3, "n1"}} {
			if got, err := Read(bytes.NewReader(file), rank); got != want || err != nil {
				t.Errorf("version %d, rank %d: got %+v, %v", file[0], rank, got, err)
			}
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	patched := func(at int, v uint32) []byte {
		file := sample(1, 0)
		binary.NativeEndian.PutUint32(file[at:], v)
		return file
	}
	for want, file := range map[string][]byte{
		"its header: the file is cut short": nil,
		"node 0: the file is cut short":     sample(1, 0)[:200],
		"it has version 3":                  sample(3, 0),
		"rank 2: its table has only 2":      patched(80, 2),
		"past the limit":                    patched(80, MaxRecords+1),
		"outside the file":                  patched(80, 1000),
		"rank 2 runs command 1 of 1":        patched(56, 1),
		"node 7: its table has only 2":      patched(136+24+24+8, 7),
		"node 0 has no name":                patched(136+24+36+4, 0),
	} {
		if _, err := Read(bytes.NewReader(file), 2); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample(1, 0), 1)
	f.Add(sample(5, 8), 2)
	f.Fuzz(func(t *testing.T, file []byte, rank int) {
		p, err := Read(bytes.NewReader(file), rank)
		if err == nil && (rank < 0 || rank >= p.Size || p.Size > MaxRecords || p.Host == "") {
			t.Errorf("rank %d has the place %+v", rank, p)
		}
	})
}
