package unwind

import (
	"bytes"
	"iter"
	"path"
)

// The opcodes of a line program that change an address, a file or a line (DWARF 5, 6.2.5).
const (
	lineExtended       = 0
	lineCopy           = 1
	lineAdvancePC      = 2
	lineAdvanceLine    = 3
	lineSetFile        = 4
	lineConstAddPC     = 8
	lineFixedAdvancePC = 9

	lineEndSequence = 1 // these two follow lineExtended
	lineSetAddress  = 2
)

// lineTable is the header of a unit's table in .debug_line.
type lineTable struct {
	c                *cursor
	format           unitFormat
	instructionBytes uint64
	lineBase         int64
	lineRange        byte
	opcodeBase       byte
	operandCounts    []byte // of the opcodes from 1
	names            uint64 // where the lists of directories and files start
	program          uint64
}

// lineRow is code that comes from one line.
type lineRow struct {
	start, end uint64
	file       uint64
	line       int32
}

// readLineTable returns a unit's table, or nil.
func (d *debugReader) readLineTable(u unit) *lineTable {
	if !u.hasLines {
		return nil
	}
	c := d.line
	c.seek(u.lineTable)
	t := &lineTable{c: c, format: readUnitFormat(c)}
	if t.format.version >= 5 {
		c.skip(2) // the sizes of an address and of a segment
	}
	t.program = c.after(c.unsigned(t.format.offsetSize))
	t.instructionBytes = c.unsigned(1)
	if t.format.version >= 4 {
		c.skip(1) // operations in an instruction
	}
	c.skip(1) // whether rows are statements
	t.lineBase = c.signed(1)
	t.lineRange = c.byte()
	t.opcodeBase = c.byte()
	t.operandCounts = bytes.Clone(c.bytes(uint64(t.opcodeBase - 1)))
	t.names = c.position
	// Many units may name one table, which then costs time but no read.
	if c.failed || t.lineRange == 0 || t.opcodeBase == 0 || !d.budget.spend(t.format.end-u.lineTable) {
		return nil
	}
	return t
}

// lineState is the registers of a line program.
type lineState struct {
	address uint64
	file    uint64
	line    int32
	ended   bool
}

// rows runs the line program. Of several rows at one address it yields the last.
func (t *lineTable) rows() iter.Seq[lineRow] {
	return func(yield func(lineRow) bool) {
		t.c.seek(t.program)
		for t.sequence(yield) {
			continue
		}
	}
}

// sequence yields the rows of one run of addresses, and reports whether to go on.
func (t *lineTable) sequence(yield func(lineRow) bool) bool {
	state := lineState{file: 1, line: 1}
	if !t.nextRow(&state) {
		return false
	}
	discarded := state.address == 0 || int64(state.address) < 0 // by the linker
	for !state.ended {
		row := lineRow{start: state.address, file: state.file, line: state.line}
		if !t.nextRow(&state) {
			return false
		}
		row.end = state.address
		if !discarded && row.start < row.end && !yield(row) {
			return false
		}
	}
	return true
}

// nextRow runs the program until it adds a row.
func (t *lineTable) nextRow(state *lineState) bool {
	for t.c.position < t.format.end && !t.c.failed {
		if t.execute(t.c.byte(), state) {
			return !t.c.failed
		}
	}
	return false
}

// execute carries out one instruction, and reports whether that adds a row.
func (t *lineTable) execute(opcode byte, state *lineState) bool {
	c := t.c
	if opcode >= t.opcodeBase {
		special := opcode - t.opcodeBase
		state.address += uint64(special/t.lineRange) * t.instructionBytes
		state.line += int32(t.lineBase) + int32(special%t.lineRange)
		return true
	}
	switch opcode {
	case lineCopy:
		return true
	case lineAdvancePC:
		state.address += c.uleb() * t.instructionBytes
	case lineAdvanceLine:
		state.line += int32(c.sleb())
	case lineSetFile:
		state.file = c.uleb()
	case lineConstAddPC:
		state.address += uint64((255-t.opcodeBase)/t.lineRange) * t.instructionBytes
	case lineFixedAdvancePC:
		state.address += c.unsigned(2)
	case lineExtended:
		next := c.after(c.uleb())
		switch c.byte() {
		case lineEndSequence:
			state.ended = true
		case lineSetAddress:
			state.address = c.unsigned(8)
		}
		c.position = max(c.position, next)
	default:
		for range t.operandCounts[opcode-1] {
			c.uleb()
		}
	}
	return state.ended
}

// pathEntry is a directory or a file in a table's header.
type pathEntry struct {
	name      formValue
	directory uint64
}

// fileName returns the path of a table's file, or "".
func (d *debugReader) fileName(u unit, t *lineTable, index uint64) string {
	_, file := t.entries(0, index)
	name := d.text(file.name)
	if name == "" || path.IsAbs(name) {
		return name
	}
	// Directory 0 is that of the compilation, which the table itself has only from DWARF 5 on.
	if file.directory != 0 {
		directory, _ := t.entries(file.directory, index)
		name = path.Join(d.text(directory.name), name)
	}
	if path.IsAbs(name) {
		return name
	}
	if t.format.version >= 5 {
		directory, _ := t.entries(0, index)
		u.directory = directory.name
	}
	return path.Join(d.text(u.directory), name)
}

// entries returns one directory and one file of the header.
func (t *lineTable) entries(directoryIndex, fileIndex uint64) (directory, file pathEntry) {
	t.c.seek(t.names)
	if t.format.version >= 5 {
		directory = t.describedEntry(directoryIndex)
		file = t.describedEntry(fileIndex)
	} else {
		directory = t.plainEntry(directoryIndex, false)
		file = t.plainEntry(fileIndex, true)
	}
	if t.c.failed {
		return pathEntry{}, pathEntry{}
	}
	return directory, file
}

// plainEntry passes over a list of DWARF 2 to 4, which counts from 1, and returns one entry.
func (t *lineTable) plainEntry(index uint64, isFile bool) pathEntry {
	var wanted pathEntry
	for i := uint64(1); t.c.position < t.program; i++ {
		entry := pathEntry{name: readForm(t.c, formString, t.format)}
		if entry.name.text == "" {
			break
		}
		if isFile {
			entry.directory = t.c.uleb()
			t.c.uleb() // its time
			t.c.uleb() // its size
		}
		if i == index {
			wanted = entry
		}
	}
	return wanted
}

// describedEntry passes over a list of DWARF 5, which starts with the fields of its entries, and returns one entry.
func (t *lineTable) describedEntry(index uint64) pathEntry {
	const contentPath, contentDirectory = 1, 2
	type field struct{ content, form uint64 }
	fields := make([]field, t.c.byte())
	for i := range fields {
		fields[i].content = t.c.uleb()
		fields[i].form = t.c.uleb()
	}
	var wanted pathEntry
	for i := range t.c.uleb() {
		if t.c.failed || !t.c.budget.spend(uint64(len(fields))+1) {
			t.c.failed = true
			break
		}
		for _, f := range fields {
			value := readForm(t.c, f.form, t.format)
			if i == index && f.content == contentPath {
				wanted.name = value
			}
			if i == index && f.content == contentDirectory {
				wanted.directory = value.number
			}
		}
	}
	return wanted
}
