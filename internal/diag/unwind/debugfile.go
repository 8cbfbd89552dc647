package unwind

import (
	"bytes"
	"debug/elf"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"strings"
)

const debugDirectory = "/usr/lib/debug"

// debugSection returns a DWARF section, such as "line", or nil.
func (im *image) debugSection(name string) *elf.Section {
	section := im.Section(".debug_" + name)
	if section == nil {
		return im.Section(".zdebug_" + name)
	}
	return section
}

// findDebugImage returns the file that has an object's line tables, or nil. It looks where gdb does, under root.
func findDebugImage(im *image, root, objectPath string) *image {
	if im.debugSection("line") != nil {
		return im
	}
	id := im.buildID()
	link, checksum := im.debugLink()
	var candidates []string
	if len(id) > 1 {
		candidates = append(candidates, fmt.Sprintf("%s/.build-id/%x/%x.debug", debugDirectory, id[:1], id[1:]))
	}
	if link != "" && !strings.Contains(link, "/") {
		dir := path.Dir(objectPath)
		candidates = append(candidates, path.Join(dir, link), path.Join(dir, ".debug", link), path.Join(debugDirectory, dir, link))
	}
	for _, candidate := range candidates {
		file, err := openRegular(root + candidate)
		if err != nil {
			continue
		}
		debug, err := fileImage(file)
		if err != nil {
			continue
		}
		if debug.debugSection("line") != nil && debug.isBuild(id, checksum) {
			return debug
		}
		debug.closeFile()
	}
	return nil
}

// isBuild reports whether a debug file has the build ID or, if there is none to compare, the checksum.
func (im *image) isBuild(id []byte, checksum uint32) bool {
	if len(id) > 0 {
		return bytes.Equal(im.buildID(), id)
	}
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(im.reader, 0, maxChecksumBytes))
	return err == nil && sum.Sum32() == checksum
}

func (im *image) buildID() []byte {
	const maxIDBytes = 64
	c := sectionCursor(im.Section(".note.gnu.build-id"), newBudget())
	c.skip(4) // the length of the owner's name
	length := c.unsigned(4)
	c.skip(8) // the note's type, and "GNU"
	return bytes.Clone(c.bytes(min(length, maxIDBytes)))
}

func (im *image) debugLink() (name string, checksum uint32) {
	c := sectionCursor(im.Section(".gnu_debuglink"), newBudget())
	name = string(c.text())
	c.skip(-c.position % 4)
	return name, uint32(c.unsigned(4))
}
