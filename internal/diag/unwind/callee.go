package unwind

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
)

// Callee returns the imported symbol that a frame has called, or "". The callee's own frame is
// gone if it has ended with a jump to another function, but its caller's code still names it.
func (p *Process) Callee(f Frame) string {
	defer ignorePanic()
	o, address := p.locate(f.instruction())
	if o == nil || !f.Return {
		return ""
	}
	slot := o.calledSlot(address + 1)
	if slot == 0 {
		return ""
	}
	return o.importAt(slot)
}

// calledSlot returns the entry of the global offset table through which the call before pc went, or 0.
func (im *image) calledSlot(pc uint64) uint64 {
	const callThroughMemory, jumpThroughMemory = "\xff\x15", "\xff\x25"
	const landingPad, boundPrefix = "\xf3\x0f\x1e\xfa", "\xf2"
	code := im.read(pc-longestCall, longestCall)
	stub := callBefore(im.arch, code, pc).target
	switch {
	case im.arch == ARM64:
		return arm64Slot(im.read(stub, 12), stub)
	case stub == 0:
		return amd64Slot(im.read(pc-6, 6), pc-6, callThroughMemory)
	}
	code = im.read(stub, 11)
	jump := bytes.TrimPrefix(bytes.TrimPrefix(code, []byte(landingPad)), []byte(boundPrefix))
	return amd64Slot(jump, stub+uint64(len(code)-len(jump)), jumpThroughMemory)
}

// amd64Slot decodes the instruction at address, whose operand is relative to its end.
func amd64Slot(code []byte, address uint64, opcode string) uint64 {
	operand, found := bytes.CutPrefix(code, []byte(opcode))
	if !found || len(operand) < 4 {
		return 0
	}
	return address + 6 + uint64(int32(binary.LittleEndian.Uint32(operand)))
}

// arm64Slot decodes "adrp x16, page; ldr x17, [x16, #offset]", which may follow a landing pad.
func arm64Slot(code []byte, address uint64) uint64 {
	const landingPad = "\x5f\x24\x03\xd5" // bti c
	stub := bytes.TrimPrefix(code, []byte(landingPad))
	if len(stub) < 8 {
		return 0
	}
	address += uint64(len(code) - len(stub))
	adrp, ldr := binary.LittleEndian.Uint32(stub), binary.LittleEndian.Uint32(stub[4:])
	if adrp&0x9f00001f != 0x90000010 || ldr&0xffc003ff != 0xf9400211 {
		return 0
	}
	pages := int64(int32(adrp<<8)>>13)<<2 | int64(adrp>>29&3)
	return address&^0xfff + uint64(pages<<12) + uint64(ldr>>10&0xfff)*8
}

// importAt returns the symbol that the loader writes to a slot.
func (im *image) importAt(slot uint64) string {
	const relocationBytes = 24
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		section := im.Section(name)
		if section == nil {
			continue
		}
		relocations := sectionCursor(section, newBudget())
		for range maxSymbols {
			entry := relocations.bytes(relocationBytes)
			if entry == nil {
				break
			}
			if binary.LittleEndian.Uint64(entry) == slot {
				return im.dynamicName(elf.R_SYM64(binary.LittleEndian.Uint64(entry[8:])))
			}
		}
	}
	return ""
}

func (im *image) dynamicName(index uint32) string {
	table := im.symbolTable(elf.SHT_DYNSYM)
	for s := range table.all() {
		if index == 0 {
			return table.strings.textAt(uint64(s.name))
		}
		index--
	}
	return ""
}
