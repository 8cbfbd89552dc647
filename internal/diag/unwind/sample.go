package unwind

// Arch is a processor family.
type Arch int

// The families whose frames can be unwound.
const (
	AMD64 Arch = iota + 1
	ARM64
)

// Registers holds those of a thread's general registers that are known, by their DWARF numbers.
type Registers map[uint64]uint64

// StackPointer returns the DWARF number of the stack pointer.
func (a Arch) StackPointer() uint64 {
	if a == ARM64 {
		return 31
	}
	return 7
}

// Sample is a thread at one moment.
type Sample struct {
	Arch Arch
	PC   uint64
	// Registers includes the stack pointer. Of a sleeping thread nothing more may be known.
	Registers Registers
	// Stack is a copy of the memory from the stack pointer upwards.
	Stack []byte
}
