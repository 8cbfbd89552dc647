package probe

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestPtraceRegistersOfAMD64(t *testing.T) {
	registers := unix.PtraceRegs{
		Rax: 100, Rdx: 101, Rcx: 102, Rbx: 103, Rsi: 104, Rdi: 105, Rbp: 106, Rsp: 107,
		R8: 108, R9: 109, R10: 110, R11: 111, R12: 112, R13: 113, R14: 114, R15: 115, Rip: testPC, Orig_rax: 232,
	}
	words := unsafe.Slice((*uint64)(unsafe.Pointer(&registers)), unsafe.Sizeof(registers)/8)
	checkPtraceOrder(t, architectures["amd64"], words)
	if words[x86Result] != registers.Rax || words[x86Call] != registers.Orig_rax {
		t.Errorf("the result is %d and the call %d", words[x86Result], words[x86Call])
	}
}
