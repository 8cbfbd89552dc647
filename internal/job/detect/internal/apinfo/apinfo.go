// Package apinfo reads the file in which PALS describes an application.
//
// The file is raw C structs of a 64-bit host: a header that locates five tables,
// and then the tables. Versions 1 and 5 agree on the parts read here. Only the
// header and one rank's records are read, so the cost does not grow with the job.
// Network profiles and NICs are ignored.
package apinfo

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// Limits on a table. A file past one is refused.
const (
	MaxRecords    = rankset.MaxRanks
	MaxRecordSize = 4096
)

// Place is what the file says about one rank.
type Place struct {
	Size int // ranks in the application
	Host string
}

type table struct {
	RecordSize, Offset uint64
	Count              int32
	_                  int32
}

type header struct {
	Version                                int32
	_                                      int32
	TotalSize                              uint64
	Profiles, Commands, Ranks, Nodes, NICs table
}

type rankRecord struct{ LocalIndex, Command, Node int32 }

type nodeRecord struct {
	ID   int32
	Name [64]byte
}

// Read returns the place of rank.
func Read(r io.ReaderAt, rank int) (Place, error) {
	h, err := readAt[header](r, 0)
	if err != nil {
		return Place{}, fmt.Errorf("its header: %w", err)
	}
	if h.Version != 1 && h.Version != 5 {
		return Place{}, fmt.Errorf("it has version %d, and gompi reads versions 1 and 5", h.Version)
	}
	self, err := record[rankRecord](r, h, h.Ranks, rank)
	if err != nil {
		return Place{}, fmt.Errorf("rank %d: %w", rank, err)
	}
	if self.Command < 0 || self.Command >= h.Commands.Count {
		return Place{}, fmt.Errorf("rank %d runs command %d of %d", rank, self.Command, h.Commands.Count)
	}
	node, err := record[nodeRecord](r, h, h.Nodes, int(self.Node))
	if err != nil {
		return Place{}, fmt.Errorf("node %d: %w", self.Node, err)
	}
	name, _, _ := bytes.Cut(node.Name[:], []byte{0})
	if len(name) == 0 {
		return Place{}, fmt.Errorf("node %d has no name", self.Node)
	}
	return Place{int(h.Ranks.Count), string(name)}, nil
}

// record steps by the table's own record size, since records grow between versions.
func record[T rankRecord | nodeRecord](r io.ReaderAt, h header, t table, index int) (v T, err error) {
	switch {
	case t.Count > MaxRecords || t.RecordSize > MaxRecordSize:
		return v, fmt.Errorf("its table has %d records of %d bytes, past the limit of %d of %d", t.Count, t.RecordSize, MaxRecords, MaxRecordSize)
	case index < 0 || index >= int(t.Count):
		return v, fmt.Errorf("its table has only %d records", t.Count)
	case t.RecordSize < uint64(binary.Size(v)):
		return v, fmt.Errorf("its record has only %d bytes", t.RecordSize)
	case h.TotalSize > 1<<62 || t.Offset > h.TotalSize || uint64(t.Count)*t.RecordSize > h.TotalSize-t.Offset:
		return v, fmt.Errorf("its table lies outside the file's %d bytes", h.TotalSize)
	}
	return readAt[T](r, t.Offset+uint64(index)*t.RecordSize)
}

func readAt[T header | rankRecord | nodeRecord](r io.ReaderAt, offset uint64) (v T, err error) {
	if err := binary.Read(io.NewSectionReader(r, int64(offset), int64(binary.Size(v))), binary.NativeEndian, &v); err != nil {
		return v, fmt.Errorf("the file is cut short: %w", err)
	}
	return v, nil
}
