//go:build linux && !gompi_portable

#include "textflag.h"

#define SYS_write 1
#define SI_CODE   8 // its offset in siginfo_t; kill(2) makes it 0
#define SIG_IGN   1 // SIG_DFL is 0

// The kernel calls this with the signal in DI, its siginfo_t in SI and the context in DX.
TEXT divert<>(SB), NOSPLIT|NOFRAME, $0
	CMPL SI_CODE(SI), $0
	JEQ  sent
	LEAQ ·formerHandlers(SB), AX
	MOVQ (AX)(DI*8), AX
	CMPQ AX, $SIG_IGN
	JLS  done
	JMP  AX

sent:
	// The first byte of siginfo_t is the signal.
	MOVQ ·divertFD(SB), DI
	MOVQ $1, DX
	MOVQ $SYS_write, AX
	SYSCALL

done:
	RET

GLOBL ·divertHandler(SB), RODATA, $8
DATA ·divertHandler(SB)/8, $divert<>(SB)
