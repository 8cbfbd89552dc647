package unwind

// Lines are read here rather than by debug/dwarf, which needs whole sections in memory and allocates whatever a
// table's header asks for.

// place is a line of a source file.
type place struct {
	file string
	line int
}

// debugInfo is the file that has an object's DWARF.
type debugInfo struct {
	*image // nil if there is none

	// unlisted has the code of the units that .debug_aranges omits, as Clang does by default.
	unlisted []unitRange
	indexed  bool
}

// unitRange is code that belongs to the unit at an offset in .debug_info.
type unitRange struct {
	start, end uint64
	unit       uint64
}

// debugReader reads the DWARF sections for one lookup.
type debugReader struct {
	budget                               *budget
	aranges, info, abbrev, line, strings *cursor
	lineStrings                          *cursor
}

func newDebugReader(im *image) *debugReader {
	b := newBudget()
	return &debugReader{
		budget:      b,
		aranges:     sectionCursor(im.debugSection("aranges"), b),
		info:        sectionCursor(im.debugSection("info"), b),
		abbrev:      sectionCursor(im.debugSection("abbrev"), b),
		line:        sectionCursor(im.debugSection("line"), b),
		strings:     sectionCursor(im.debugSection("str"), b),
		lineStrings: sectionCursor(im.debugSection("line_str"), b),
	}
}

// placeAt returns the source line of an address. The object's debug file must have been looked for.
func (o *object) placeAt(address uint64) place {
	found, known := o.lines[address]
	if known || o.debug.image == nil {
		return found
	}
	found = o.findPlace(address)
	o.lines[address] = found
	o.charge(len(found.file))
	return found
}

func (o *object) findPlace(address uint64) place {
	d := newDebugReader(o.debug.image)
	for r := range d.listedRanges() {
		if r.start <= address && address < r.end {
			return d.placeInUnit(r.unit, address)
		}
	}
	if !o.debug.indexed {
		o.debug.indexed = true
		o.debug.unlisted = newDebugReader(o.debug.image).unlistedRanges()
		o.charge(24 * cap(o.debug.unlisted))
	}
	for _, r := range o.debug.unlisted {
		if r.start <= address && address < r.end {
			return d.placeInUnit(r.unit, address)
		}
	}
	return place{}
}

func (d *debugReader) placeInUnit(offset, address uint64) place {
	u := d.readUnit(offset)
	table := d.readLineTable(u)
	if table == nil {
		return place{}
	}
	for r := range table.rows() {
		if r.start > address || address >= r.end {
			continue
		}
		file := d.fileName(u, table, r.file)
		if file == "" || r.line <= 0 {
			break
		}
		return place{file: file, line: int(r.line)}
	}
	return place{}
}

// unlistedRanges runs the line table of each unit that .debug_aranges omits, to learn which code is that unit's.
func (d *debugReader) unlistedRanges() []unitRange {
	const padding = 64 // between functions, which is not worth a range of its own
	listed := map[uint64]bool{}
	for r := range d.listedRanges() {
		if len(listed) < maxLineRanges {
			listed[r.unit] = true
		}
	}
	var ranges []unitRange
	for offset := range d.unitOffsets() {
		if listed[offset] {
			continue
		}
		table := d.readLineTable(d.readUnit(offset))
		if table == nil {
			continue
		}
		for r := range table.rows() {
			last := len(ranges) - 1
			switch {
			case last >= 0 && ranges[last].unit == offset && r.start-ranges[last].end < padding:
				ranges[last].end = r.end
			case len(ranges) == maxLineRanges:
				return ranges
			default:
				ranges = append(ranges, unitRange{start: r.start, end: r.end, unit: offset})
			}
		}
	}
	return ranges
}
