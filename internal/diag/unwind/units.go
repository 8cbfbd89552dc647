package unwind

import (
	"debug/dwarf"
	"iter"
)

// unitFormat is what a unit's header says of the sizes of its fields.
type unitFormat struct {
	end         uint64
	version     uint64
	offsetSize  uint64
	addressSize uint64
}

// readUnitFormat reads the length and version with which a unit of any section starts.
func readUnitFormat(c *cursor) unitFormat {
	const dwarf64 = 0xffffffff
	format := unitFormat{offsetSize: 4, addressSize: 8}
	length := c.unsigned(4)
	if length == dwarf64 {
		format.offsetSize = 8
		length = c.unsigned(8)
	}
	format.end = c.after(length)
	format.version = c.unsigned(2)
	if format.version < 2 || format.version > 5 {
		c.failed = true
	}
	return format
}

// listedRanges yields the contents of .debug_aranges.
func (d *debugReader) listedRanges() iter.Seq[unitRange] {
	const pairBytes = 16
	return func(yield func(unitRange) bool) {
		c := d.aranges
		c.seek(0)
		for {
			header := c.position
			format := readUnitFormat(c)
			unit := c.unsigned(format.offsetSize)
			c.skip(2) // the sizes of an address and of a segment
			c.skip((header - c.position) % pairBytes)
			for !c.failed && c.after(pairBytes) <= format.end {
				start := c.unsigned(8)
				length := c.unsigned(8)
				// The linker leaves the code that it discards at address 0.
				if start != 0 && !yield(unitRange{start: start, end: start + length, unit: unit}) {
					return
				}
			}
			if c.failed {
				return
			}
			c.seek(format.end)
		}
	}
}

// unitOffsets yields where each unit of .debug_info starts.
func (d *debugReader) unitOffsets() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		offset := uint64(0)
		for d.budget.spend(unitCost) {
			d.info.seek(offset)
			format := readUnitFormat(d.info)
			if d.info.failed || !yield(offset) {
				return
			}
			offset = format.end
		}
	}
}

// unitCost is charged for each unit, so that a file of tiny ones is not slow.
const unitCost = 256

// unit is what the first entry of a compilation unit says about its lines.
type unit struct {
	hasLines  bool
	lineTable uint64
	directory formValue
}

// The types of unit in DWARF 5 that have code.
const (
	unitCompile  = 1
	unitSkeleton = 4
)

func (d *debugReader) readUnit(offset uint64) unit {
	c := d.info
	c.seek(offset)
	format := readUnitFormat(c)
	var abbreviations uint64
	if format.version < 5 {
		abbreviations = c.unsigned(format.offsetSize)
		format.addressSize = c.unsigned(1)
	} else {
		kind := c.byte()
		format.addressSize = c.unsigned(1)
		abbreviations = c.unsigned(format.offsetSize)
		if kind == unitSkeleton {
			c.skip(8) // the ID of the split unit
		} else if kind != unitCompile {
			return unit{}
		}
	}
	code := c.uleb()
	if c.failed {
		return unit{}
	}

	var u unit
	tag := d.seekAbbreviation(abbreviations, code)
	for attribute, form := range d.attributes() {
		value := readForm(c, form, format)
		switch attribute {
		case dwarf.AttrStmtList:
			u.hasLines = true
			u.lineTable = value.number
		case dwarf.AttrCompDir:
			u.directory = value
		}
	}
	if c.failed || tag != dwarf.TagCompileUnit && tag != dwarf.TagSkeletonUnit {
		return unit{}
	}
	return u
}

// seekAbbreviation moves to the attributes of a code in a table of .debug_abbrev, and returns its tag or 0.
func (d *debugReader) seekAbbreviation(table, code uint64) dwarf.Tag {
	c := d.abbrev
	c.seek(table)
	for d.budget.spend(3) {
		found := c.uleb()
		tag := dwarf.Tag(c.uleb())
		c.skip(1) // whether it has children
		if found == 0 {
			break
		}
		if found == code {
			return tag
		}
		for range d.attributes() {
			continue
		}
	}
	c.failed = true
	return 0
}

// attributes yields the attributes and forms of the abbreviation at the cursor.
func (d *debugReader) attributes() iter.Seq2[dwarf.Attr, uint64] {
	return func(yield func(dwarf.Attr, uint64) bool) {
		for d.budget.spend(2) {
			attribute := dwarf.Attr(d.abbrev.uleb())
			form := d.abbrev.uleb()
			if form == formImplicitConst {
				d.abbrev.sleb()
			}
			if attribute == 0 || !yield(attribute, form) {
				return
			}
		}
	}
}
