package unwind

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// frameIndex returns the address of the only FDE that may cover an address.
type frameIndex func(address uint64) (fde uint64, ok bool)

// frameEntry is an FDE whose programs are safe to run.
type frameEntry struct {
	*frame.FrameDescriptionEntry
	signal bool // describes a signal trampoline
}

// findFrameEntry returns the FDE that covers an address, or nil.
func (o *object) findFrameEntry(address uint64) *frameEntry {
	if o.frameIndex == nil {
		o.frameIndex = o.headerIndex()
	}
	if o.frameIndex == nil {
		o.frameIndex = o.scannedIndex()
	}
	at, ok := o.frameIndex(address)
	if !ok {
		return nil
	}
	fde := o.readRecord(at)
	if fde == nil {
		return nil
	}
	cie := o.readRecord(at + 4 - uint64(binary.LittleEndian.Uint32(fde[4:])))
	if cie == nil {
		return nil
	}
	entry := parseFrameEntry(cie, fde, at)
	if entry == nil || !entry.Cover(address) {
		return nil
	}
	return entry
}

// readRecord returns the CIE or FDE at an address, with its length and ID, or nil.
func (im *image) readRecord(address uint64) []byte {
	length := sliceCursor(im.read(address, 4)).unsigned(4)
	if length < 8 || length > maxEntryBytes {
		return nil
	}
	record := im.read(address, 4+length)
	if uint64(len(record)) != 4+length {
		return nil
	}
	return record
}

// parseFrameEntry parses an FDE as the second record of a section that holds only it and its CIE.
func parseFrameEntry(cie, fde []byte, fdeAddress uint64) *frameEntry {
	defer ignorePanic()
	section := slices.Concat(cie, fde)
	binary.LittleEndian.PutUint32(section[len(cie)+4:], uint32(len(cie)+4))

	const augmentationOffset = 9
	augmentation, _, _ := bytes.Cut(section[augmentationOffset:len(cie)], []byte{0})
	signal := bytes.IndexByte(augmentation, 'S') >= 0
	for i, letter := range augmentation {
		// The library refuses aarch64's letters for the B key and for memory tags. Like S, they have no data.
		if letter == 'B' || letter == 'G' {
			augmentation[i] = 'S'
		}
	}

	entries, err := frame.Parse(section, binary.LittleEndian, 0, 8, fdeAddress-uint64(len(cie)))
	if err != nil || len(entries) != 1 || !rewritePrograms(entries[0]) {
		return nil
	}
	return &frameEntry{FrameDescriptionEntry: entries[0], signal: signal}
}

// headerIndex searches the table in .eh_frame_hdr, in the file. It returns nil if there is none.
func (im *image) headerIndex() frameIndex {
	i := slices.IndexFunc(im.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_GNU_EH_FRAME })
	if i < 0 {
		return nil
	}
	// Linkers write version 1, a relative pointer, an unsigned count and a table relative to the header, in 4-byte fields.
	const encodings = "\x01\x1b\x03\x3b"
	const headerBytes, rowBytes = 12, 8
	base := im.Progs[i].Vaddr
	header := im.read(base, headerBytes)
	if len(header) != headerBytes || string(header[:4]) != encodings {
		return nil
	}
	count := int(binary.LittleEndian.Uint32(header[8:]))
	row := func(i int) (function, fde uint64) {
		c := sliceCursor(im.read(base+headerBytes+uint64(i)*rowBytes, rowBytes))
		function = base + uint64(c.signed(4))
		fde = base + uint64(c.signed(4))
		return function, fde
	}
	return searchRows(count, row)
}

// scannedIndex builds the table that a static program lacks. It takes each FDE's address to be relative and to fit
// 4 bytes, as assemblers write it. An FDE that differs is not found, since the one found is parsed and checked.
func (o *object) scannedIndex() frameIndex {
	type tableRow struct{ function, fde int32 } // relative to the section
	var rows []tableRow
	section := o.Section(".eh_frame")
	c := sectionCursor(section, newBudget())
	for c.position < maxScanBytes && len(rows) < maxScannedEntries {
		start := c.position
		length := c.unsigned(4)
		next := c.after(length)
		isFDE := c.unsigned(4) != 0
		function := int64(c.position)
		function += c.signed(4)
		if c.failed || length == 0 {
			break
		}
		if isFDE {
			rows = append(rows, tableRow{function: int32(function), fde: int32(start)})
		}
		c.seek(next)
	}
	slices.SortFunc(rows, func(a, b tableRow) int { return cmp.Compare(a.function, b.function) })
	o.charge(8 * cap(rows))
	return searchRows(len(rows), func(i int) (function, fde uint64) {
		return section.Addr + uint64(rows[i].function), section.Addr + uint64(rows[i].fde)
	})
}

// searchRows makes an index of rows that are sorted by function.
func searchRows(count int, row func(i int) (function, fde uint64)) frameIndex {
	return func(address uint64) (uint64, bool) {
		after := sort.Search(count, func(i int) bool {
			function, _ := row(i)
			return function > address
		})
		if after == 0 {
			return 0, false
		}
		_, fde := row(after - 1)
		return fde, true
	}
}
