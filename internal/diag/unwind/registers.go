package unwind

import "encoding/binary"

// DWARF's numbers of registers.
const (
	amd64RBP = 6
	amd64PC  = 16

	arm64FP = 29
	arm64LR = 30
	arm64PC = 32

	registerCount = 33
)

func (a Arch) framePointer() uint64 {
	if a == ARM64 {
		return arm64FP
	}
	return amd64RBP
}

func (a Arch) programCounter() uint64 {
	if a == ARM64 {
		return arm64PC
	}
	return amd64PC
}

// calleeSaved returns a bit for each register that a call leaves as it was.
func (a Arch) calleeSaved() uint64 {
	if a == ARM64 {
		return 0x7ff << 19 // x19 to x29
	}
	return 1<<3 | 1<<amd64RBP | 0xf<<12 // rbx, rbp, r12 to r15
}

// withoutAuthentication removes the signature from a return address. Linux maps code below 2^48 unless asked not to.
func (a Arch) withoutAuthentication(pc uint64) uint64 {
	if a == ARM64 {
		return pc & (1<<48 - 1)
	}
	return pc
}

// registerSet is the registers of one frame, as far as they are known.
type registerSet struct {
	values [registerCount]uint64
	known  uint64 // a bit for each
}

func (r *registerSet) get(number uint64) (uint64, bool) {
	if number >= registerCount || r.known&(1<<number) == 0 {
		return 0, false
	}
	return r.values[number], true
}

func (r *registerSet) set(number, value uint64) {
	if number < registerCount {
		r.values[number] = value
		r.known |= 1 << number
	}
}

func (r *registerSet) forget(number uint64) {
	r.known &^= 1 << number
}

// stackCopy is the part of a stack that was sampled.
type stackCopy struct {
	start uint64
	data  []byte
}

func (s stackCopy) word(address uint64) (uint64, bool) {
	offset := address - s.start
	if offset > uint64(len(s.data)) || uint64(len(s.data))-offset < 8 {
		return 0, false
	}
	return binary.LittleEndian.Uint64(s.data[offset:]), true
}
