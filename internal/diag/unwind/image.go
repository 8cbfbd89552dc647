package unwind

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
)

// image is an open ELF file whose headers are within the limits.
type image struct {
	*elf.File
	arch   Arch
	reader io.ReaderAt

	file   *os.File // nil for an image in memory
	opened os.FileInfo
}

var errUnsupported = errors.New("not a supported ELF file")

// fileImage takes over the file, and closes it on failure.
func fileImage(file *os.File) (*image, error) {
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	im, err := newImage(file)
	if err != nil {
		file.Close()
		return nil, err
	}
	im.file = file
	im.opened = info
	return im, nil
}

func newImage(r io.ReaderAt) (*image, error) {
	if !headersWithinLimits(r) {
		return nil, errUnsupported
	}
	file, err := elf.NewFile(r)
	if err != nil {
		return nil, err
	}
	switch file.Machine {
	case elf.EM_X86_64:
		return &image{File: file, arch: AMD64, reader: r}, nil
	case elf.EM_AARCH64:
		return &image{File: file, arch: ARM64, reader: r}, nil
	}
	return nil, errUnsupported
}

// headersWithinLimits checks the sizes by which elf.NewFile allocates.
func headersWithinLimits(r io.ReaderAt) bool {
	var header elf.Header64
	headerBytes := int64(binary.Size(header))
	err := binary.Read(io.NewSectionReader(r, 0, headerBytes), binary.LittleEndian, &header)
	if err != nil {
		return false
	}
	if elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(header.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return false
	}
	if header.Phnum > maxSegments || int(header.Phentsize) > binary.Size(elf.Prog64{}) {
		return false
	}
	if header.Shnum == 0 {
		return header.Shoff == 0 // otherwise the true count is too large for the header
	}
	var names elf.Section64
	entryBytes := int64(binary.Size(names))
	if header.Shnum > maxSections || int64(header.Shentsize) != entryBytes {
		return false
	}
	at := int64(header.Shoff) + int64(header.Shstrndx)*entryBytes
	err = binary.Read(io.NewSectionReader(r, at, entryBytes), binary.LittleEndian, &names)
	if err != nil {
		return false
	}
	return names.Size <= maxSectionNameBytes && elf.SectionFlag(names.Flags)&elf.SHF_COMPRESSED == 0
}

// headerBytes is roughly the memory that an image takes. An absent one takes none.
func (im *image) headerBytes() int {
	const bytesPerHeader = 200
	if im == nil {
		return 0
	}
	size := bytesPerHeader * (len(im.Progs) + len(im.Sections))
	for _, section := range im.Sections {
		size += len(section.Name)
	}
	return size
}

func (im *image) closeFile() {
	if im.file != nil {
		im.file.Close()
	}
}

// rewritten reports whether the file has been written to since it was opened.
func (im *image) rewritten() bool {
	if im.file == nil {
		return false
	}
	now, err := im.file.Stat()
	return err != nil || now.Size() != im.opened.Size() || !now.ModTime().Equal(im.opened.ModTime())
}

// codeAddress returns the address at which the byte at a file offset is loaded as code.
func (im *image) codeAddress(offset uint64) (uint64, bool) {
	for _, segment := range im.Progs {
		// A call that never returns may end the segment, so the end counts too.
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 && offset-segment.Off <= segment.Filesz {
			return offset - segment.Off + segment.Vaddr, true
		}
	}
	return 0, false
}

// fileOffset returns where an address is in the file, and how much of its segment lies from there on.
func (im *image) fileOffset(address uint64) (offset, remaining uint64) {
	for _, segment := range im.Progs {
		within := address - segment.Vaddr
		if segment.Type == elf.PT_LOAD && within < segment.Filesz {
			return segment.Off + within, segment.Filesz - within
		}
	}
	return 0, 0
}

// read returns up to n bytes that are loaded at an address.
func (im *image) read(address, n uint64) []byte {
	offset, remaining := im.fileOffset(address)
	data := make([]byte, min(n, remaining))
	read, _ := im.reader.ReadAt(data, int64(offset)) // callers check the length
	return data[:read]
}
