package unwind

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// This file recognizes the few machine instructions from which a lost frame pointer is recovered.

// callSite describes the instruction before a supposed return address.
type callSite struct {
	found  bool
	target uint64 // 0 for an indirect call
}

const longestCall = 7

// callBefore decodes the call that ends code, which is the longestCall bytes before pc.
func callBefore(arch Arch, code []byte, pc uint64) callSite {
	if len(code) != longestCall {
		return callSite{}
	}
	last := binary.LittleEndian.Uint32(code[longestCall-4:])
	if arch == ARM64 {
		if last>>26 == 0x25 { // bl
			return callSite{found: true, target: pc - 4 + uint64(int32(last<<6)>>4)}
		}
		return callSite{found: last&0xfefff000 == 0xd63f0000} // blr, and its forms that authenticate
	}
	if code[longestCall-5] == 0xe8 {
		return callSite{found: true, target: pc + uint64(int32(last))}
	}
	for start := range longestCall - 1 {
		if indirectCallLength(code[start:]) == longestCall-start {
			return callSite{found: true}
		}
	}
	return callSite{}
}

// indirectCallLength returns the length of the x86-64 indirect call that starts code, or 0.
func indirectCallLength(code []byte) int {
	mode, operation, base := code[1]>>6, code[1]>>3&7, code[1]&7
	if code[0] != 0xff || operation != 2 {
		return 0
	}
	length := 2
	if mode != 3 && base == 4 && len(code) > 2 {
		length++ // an index byte names the base
		base = code[2] & 7
	} else if mode != 3 && base == 4 {
		return 0
	}
	switch {
	case mode == 1:
		return length + 1
	case mode == 2, mode == 0 && base == 5:
		return length + 4
	}
	return length
}

func endsInSystemCall(arch Arch, code []byte) bool {
	if arch == ARM64 {
		return bytes.HasSuffix(code, []byte("\x01\x00\x00\xd4")) // svc #0
	}
	return bytes.HasSuffix(code, []byte("\x0f\x05")) // syscall
}

// frameSize is how far the stack pointer is below the frame pointer.
type frameSize struct {
	bytes uint64
	fixed bool // otherwise bytes is only the least, as with alloca or a realigned stack
}

// measureFrame reads the size from a function's code. The frame is at the offset pc, after a call if called is set.
func measureFrame(arch Arch, code []byte, pc uint64, called bool, r *rule) frameSize {
	if arch == ARM64 {
		return measureARM64Frame(code, int(pc))
	}
	size := measureAMD64Frame(code, int(pc), r)
	if called {
		size.bytes += pushedArguments(code[pc:])
		size.bytes = (size.bytes + 15) &^ 15 // both pointers are aligned at a call
	}
	return size
}

// prologueBytes is how far into a function its prologue is looked for.
const prologueBytes = 256

func measureAMD64Frame(code []byte, pc int, r *rule) frameSize {
	const setFramePointer = "\x48\x89\xe5" // mov %rsp, %rbp
	const probe = "\x48\x83\x0c\x24\x00"   // orq $0, (%rsp)
	_, prologue, found := bytes.Cut(code[:min(pc, prologueBytes)], []byte(setFramePointer))
	if !found || r.cfa.Rule != frame.RuleCFA {
		return frameSize{}
	}
	var pushed int64
	for _, saved := range r.saved {
		if saved.Rule == frame.RuleOffset {
			pushed = max(pushed, -saved.Offset-r.cfa.Offset)
		}
	}
	// Compilers put other instructions among those of the prologue.
	for len(prologue) > 0 {
		change, length := stackAdjustment(prologue)
		if change >= 0 {
			prologue = prologue[1:]
			continue
		}
		pushed -= change
		prologue, found = bytes.CutPrefix(prologue[length:], []byte(probe))
		if !found {
			break
		}
	}
	return frameSize{bytes: uint64(pushed), fixed: !movesAMD64StackPointer(code)}
}

// stackAdjustment returns what an add or sub at the start of code adds to %rsp, and the instruction's length.
func stackAdjustment(code []byte) (change int64, length uint64) {
	c := sliceCursor(code)
	switch string(c.bytes(3)) {
	case "\x48\x83\xc4":
		change = c.signed(1)
	case "\x48\x81\xc4":
		change = c.signed(4)
	case "\x48\x83\xec":
		change = -c.signed(1)
	case "\x48\x81\xec":
		change = -c.signed(4)
	}
	return change, c.position
}

// pushedArguments returns how many bytes the code after a call takes off the stack, unless that begins the epilogue.
func pushedArguments(code []byte) uint64 {
	change, length := stackAdjustment(code)
	if change <= 0 {
		return 0
	}
	next := bytes.TrimPrefix(code[length:], []byte{0x41})
	if len(next) > 0 && next[0]&^7 == 0x58 { // pop
		return 0
	}
	return uint64(change)
}

// movesAMD64StackPointer reports whether code may change %rsp by an amount that varies. It also matches bytes that
// only look like such an instruction.
func movesAMD64StackPointer(code []byte) bool {
	for i := 0; i+2 < len(code); i++ {
		if code[i]&^4 != 0x48 { // a 64-bit operation, whose destination is among the first eight registers
			continue
		}
		opcode, operands := code[i+1], code[i+2]
		toStackPointer := operands&0xc7 == 0xc4
		subtracts := opcode == 0x29 && toStackPointer
		moves := opcode == 0x89 && toStackPointer
		compares := opcode == 0x39 && toStackPointer // a loop that probes a large frame
		aligns := (opcode == 0x83 || opcode == 0x81) && operands == 0xe4
		if subtracts || moves || compares || aligns {
			return true
		}
	}
	return false
}

func measureARM64Frame(code []byte, pc int) frameSize {
	var size frameSize
	found := false
	offset := 0
	for instruction := range slices.Chunk(code[:len(code)&^3], 4) {
		word := binary.LittleEndian.Uint32(instruction)
		immediate := uint64(word>>10&0xfff) << (12 * (word >> 22 & 1))
		inPrologue := offset < min(pc, prologueBytes)
		offset += 4
		switch {
		case word&0xff8003ff == 0x910003fd && inPrologue && !found: // add x29, sp, #immediate
			size = frameSize{bytes: immediate, fixed: true}
			found = true
		case word&0xff8003ff == 0xd10003ff && found: // sub sp, sp, #immediate
			if !inPrologue || !size.fixed {
				size.fixed = false
				continue
			}
			size.bytes += immediate
		case movesARM64StackPointer(word):
			size.fixed = false
		}
	}
	return size
}

// movesARM64StackPointer reports whether an instruction changes sp by an amount that varies.
func movesARM64StackPointer(word uint32) bool {
	const stackPointer = 31
	source := word >> 5 & 31
	subtracts := word&0xffe0001f == 0xcb20001f
	aligns := word&0xff80001f == 0x9200001f
	moves := word&0xbf80001f == 0x9100001f && source != stackPointer && source != arm64FP
	scales := word&0xffe0f81f == 0x0420501f // addvl
	return subtracts || aligns || moves || scales
}
