//go:build !race

#include "textflag.h"

// func WillWrite(p unsafe.Pointer)
TEXT ·WillWrite(SB), NOSPLIT, $0-8
	MOVD p+0(FP), R0
	PRFM (R0), PSTL1KEEP
	RET

// func WillWriteAll(b []byte)
TEXT ·WillWriteAll(SB), NOSPLIT, $0-24
	MOVD b_base+0(FP), R0
	MOVD b_len+8(FP), R1

line:
	PRFM (R0), PSTL1KEEP
	ADD  $64, R0
	SUBS $64, R1
	BGT  line
	RET

// func WillRead(p unsafe.Pointer)
TEXT ·WillRead(SB), NOSPLIT, $0-8
	MOVD p+0(FP), R0
	PRFM (R0), PLDL1KEEP
	RET

// YIELD takes no time on most cores, and what ISB takes differs between them. So this waits
// on the system counter, for 2^-25 s in whole ticks but at least one: about 30 ns, like PAUSE.
//
// func Pause()
TEXT ·Pause(SB), NOSPLIT, $0-0
	MRS CNTFRQ_EL0, R0
	LSR $25, R0
	MRS CNTVCT_EL0, R1

wait:
	ISB  $15
	MRS  CNTVCT_EL0, R2
	SUBS R1, R2
	BEQ  wait
	CMP  R0, R2
	BLO  wait
	RET
