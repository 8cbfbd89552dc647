//go:build linux && !gompi_portable

#include "textflag.h"

#define SYS_write 64
#define SI_CODE   8 // its offset in siginfo_t; kill(2) makes it 0
#define SIG_IGN   1 // SIG_DFL is 0

// The kernel calls this with the signal in R0, its siginfo_t in R1 and the context in R2.
TEXT divert<>(SB), NOSPLIT|NOFRAME, $0
	MOVW SI_CODE(R1), R3
	CBZ  R3, sent
	MOVD $·formerHandlers(SB), R3
	MOVD (R3)(R0<<3), R3
	CMP  $SIG_IGN, R3
	BLS  done
	JMP  (R3)

sent:
	// The first byte of siginfo_t is the signal.
	MOVD ·divertFD(SB), R0
	MOVD $1, R2
	MOVD $SYS_write, R8
	SVC

done:
	RET

GLOBL ·divertHandler(SB), RODATA, $8
DATA ·divertHandler(SB)/8, $divert<>(SB)
