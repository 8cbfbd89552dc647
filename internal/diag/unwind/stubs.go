package unwind

import (
	"bytes"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// Signal trampolines and the procedure linkage table often have no FDE, so their rules are made here.

// inTrampoline reports whether an address is in the two instructions that call rt_sigreturn, or just before them,
// where the return address of a handler is looked up.
func (im *image) inTrampoline(address uint64) bool {
	code, firstLength := "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", uint64(7) // mov $15, %rax; syscall
	if im.arch == ARM64 {
		code, firstLength = "\x68\x11\x80\xd2\x01\x00\x00\xd4", 4 // mov x8, #139; svc #0
	}
	for _, start := range []uint64{address + 1, address, address - firstLength} {
		if string(im.read(start, uint64(len(code)))) == code {
			return true
		}
	}
	return false
}

// trampolineRule finds the interrupted registers in the ucontext_t that the kernel put on the stack.
func trampolineRule(arch Arch) *rule {
	offset := int64(40)
	order := []uint64{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, amd64PC}
	if arch == ARM64 {
		offset = 128 + 184 // siginfo_t comes first
		order = nil
		for number := range uint64(registerCount) {
			order = append(order, number)
		}
	}
	r := &rule{cfa: aboveStackPointer(arch, 0), returnColumn: arch.programCounter(), signal: true}
	for i, number := range order {
		r.saved = append(r.saved, savedAt(number, offset+8*int64(i)))
	}
	return r
}

// pltRule returns the rule in a stub of the procedure linkage table, or nil.
func (im *image) pltRule(address uint64) *rule {
	for _, name := range []string{".plt", ".plt.sec", ".plt.got", ".iplt"} {
		section := im.Section(name)
		if section == nil || address-section.Addr >= section.Size {
			continue
		}
		if im.arch == ARM64 {
			return im.arm64PLTRule(section.Addr, address)
		}
		return im.amd64PLTRule(section.Addr, address)
	}
	return nil
}

// arm64PLTRule knows that only the table's header, which calls the loader, uses the stack.
func (im *image) arm64PLTRule(table, address uint64) *rule {
	const headerBytes = 32
	const push = "\xf0\x7b\xbf\xa9" // stp x16, x30, [sp, #-16]!
	pushed := int64(0)
	if address-table < headerBytes && bytes.Contains(im.read(table, address-table), []byte(push)) {
		pushed = 16
	}
	return &rule{cfa: aboveStackPointer(ARM64, pushed), returnColumn: arm64LR}
}

// amd64PLTRule tells from the instruction how much has been pushed. A stub that is not yet bound pushes its number
// and jumps to the table's header, which pushes one word more.
func (im *image) amd64PLTRule(table, address uint64) *rule {
	const headerBytes = 16
	const pushMemory, jump, boundPrefix = "\xff\x35", "\xe9", "\xf2"
	inHeader := address-table < headerBytes && string(im.read(table, 2)) == pushMemory
	code := bytes.TrimPrefix(im.read(address, 2), []byte(boundPrefix))
	pushed := int64(0)
	switch {
	case inHeader && address > table:
		pushed = 16
	case inHeader, bytes.HasPrefix(code, []byte(jump)):
		pushed = 8
	}
	return &rule{cfa: aboveStackPointer(AMD64, 8+pushed), saved: []savedRegister{savedAt(amd64PC, -8)}, returnColumn: amd64PC}
}

func aboveStackPointer(arch Arch, offset int64) frame.DWRule {
	return frame.DWRule{Rule: frame.RuleCFA, Reg: arch.StackPointer(), Offset: offset}
}

func savedAt(number uint64, offset int64) savedRegister {
	return savedRegister{number: number, DWRule: frame.DWRule{Rule: frame.RuleOffset, Offset: offset}}
}
