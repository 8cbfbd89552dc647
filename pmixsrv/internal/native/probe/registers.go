package probe

import (
	"runtime"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
)

// Besides DWARF numbers, a list of registers may hold these.
const (
	regPC    = -1
	regOther = -2
)

// An architecture says how the kernel lays out a processor's registers.
type architecture struct {
	arch           unwind.Arch
	perfMask       uint64 // the registers to ask perf for
	perfOrder      []int  // those, in the order of the mask's bits
	ptraceOrder    []int  // the words of NT_PRSTATUS
	breakpointSize uint64 // the only length that an execute breakpoint may have
}

// The orders are those of the kernel's asm/perf_regs.h, and of user_regs_struct and user_pt_regs.
var architectures = map[string]*architecture{
	"amd64": {
		arch:      unwind.AMD64,
		perfMask:  0xff01ff, // not the flags and segments
		perfOrder: []int{0, 3, 2, 1, 4, 5, 6, 7, regPC, 8, 9, 10, 11, 12, 13, 14, 15},
		ptraceOrder: []int{
			15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, regOther, regPC, regOther, regOther, 7,
			regOther, regOther, regOther, regOther, regOther, regOther, regOther,
		},
		breakpointSize: 8,
	},
	"arm64": {
		arch:           unwind.ARM64,
		perfMask:       1<<33 - 1,
		perfOrder:      append(upTo(31), regPC),
		ptraceOrder:    append(upTo(31), regPC, regOther),
		breakpointSize: 4,
	},
}

// host is nil on any other processor.
var host = architectures[runtime.GOARCH]

func upTo(last int) []int {
	numbers := make([]int, last+1)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// sample names the words, of which there must be one for each register in order.
func (a *architecture) sample(order []int, words []uint64) unwind.Sample {
	s := unwind.Sample{Arch: a.arch, Registers: make(unwind.Registers, len(order))}
	for i, register := range order {
		switch register {
		case regPC:
			s.PC = words[i]
		case regOther:
		default:
			s.Registers[uint64(register)] = words[i]
		}
	}
	return s
}

// x86DebugControl returns the value of DR7 that enables an execute breakpoint for each address but 0.
func x86DebugControl(addresses [MaxBreakpoints]uint64) uint64 {
	var control uint64
	for slot, address := range addresses {
		if address != 0 {
			control |= 1 << (2 * slot)
		}
	}
	return control
}

// armDebugState returns the first slots of a user_hwdebug_state that does the same, as words.
func armDebugState(addresses []uint64) []uint64 {
	const fourBytes, userMode, enabled = 0xf << 5, 2 << 1, 1
	words := []uint64{0} // the kernel ignores the header
	for _, address := range addresses {
		control := uint64(fourBytes | userMode)
		if address != 0 {
			control |= enabled
		}
		words = append(words, address, control)
	}
	return words
}
