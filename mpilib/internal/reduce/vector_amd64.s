#include "textflag.h"

// An operation takes a in Y0 and b in memory, and leaves its result in Y0. It may
// use Y1 to Y3. Y15 holds the sign bit of each element, and Y14 the other bits.

#define STEP(OP, INSN, off) \
	VMOVDQU off(SI), Y0; \
	OP(INSN, off(DX));   \
	VMOVDQU Y0, off(DI)

#define ADVANCE(n) \
	ADDQ $n, SI; \
	ADDQ $n, DX; \
	ADDQ $n, DI

#define ARGUMENTS \
	MOVQ dst+0(FP), DI; \
	MOVQ a+8(FP), SI;   \
	MOVQ b+16(FP), DX;  \
	MOVQ bytes+24(FP), CX

#define LOOP(OP, INSN) \
	SUBQ $256, CX;       \
	JLT  rest;           \
	PCALIGN $32;         \
eight:                       \
	STEP(OP, INSN, 0);   \
	STEP(OP, INSN, 32);  \
	STEP(OP, INSN, 64);  \
	STEP(OP, INSN, 96);  \
	STEP(OP, INSN, 128); \
	STEP(OP, INSN, 160); \
	STEP(OP, INSN, 192); \
	STEP(OP, INSN, 224); \
	ADVANCE(256);        \
	SUBQ $256, CX;       \
	JGE  eight;          \
rest:                        \
	ADDQ $256, CX;       \
	JZ   done;           \
one:                         \
	STEP(OP, INSN, 0);   \
	ADVANCE(32);         \
	SUBQ $32, CX;        \
	JNZ  one;            \
done:

#define BODY(OP, INSN) ARGUMENTS; LOOP(OP, INSN); VZEROUPPER; RET

// Floating-point loops ignore NaN, but make sure that one raises the processor's
// "invalid" flag. Only then does a second pass set every bit of the lanes where a or the
// result is NaN. All these operators commute, so a is made the operand that survives.
#define FLOAT(OP, INSN, COMPARE) \
	ARGUMENTS;                    \
	CMPQ SI, DI;                  \
	JNE  apart;                   \
	XCHGQ SI, DX;                 \
apart:                                \
	LOOP(OP, INSN);               \
	VSTMXCSR status-8(SP);        \
	TESTL $1, status-8(SP);       \
	JZ   valid;                   \
	ANDL $~1, status-8(SP);       \
	VLDMXCSR status-8(SP);        \
	MOVQ bytes+24(FP), CX;        \
mend:                                 \
	ADVANCE(-32);                 \
	VMOVDQU (DI), Y0;             \
	COMPARE $3, (SI), Y0, Y1;     \
	VPOR Y1, Y0, Y0;              \
	VMOVDQU Y0, (DI);             \
	SUBQ $32, CX;                 \
	JNZ  mend;                    \
valid:                                \
	VZEROUPPER;                   \
	RET

#define MASKS32 VPCMPEQD Y14, Y14, Y14; VPSLLD $31, Y14, Y15; VPSRLD $1, Y14, Y14
#define MASKS64 VPCMPEQD Y14, Y14, Y14; VPSLLQ $63, Y14, Y15; VPSRLQ $1, Y14, Y14

#define PLAIN(INSN, B) INSN B, Y0, Y0

// AVX2 has no 64-bit minimum or maximum, and compares only signed numbers.
#define ABOVE_S64 VPCMPGTQ Y1, Y0, Y2
#define ABOVE_U64 VPXOR Y15, Y0, Y2; VPXOR Y15, Y1, Y3; VPCMPGTQ Y3, Y2, Y2
#define MIN64(ABOVE, B) VMOVDQU B, Y1; ABOVE; VBLENDVPD Y2, Y1, Y0, Y0
#define MAX64(ABOVE, B) VMOVDQU B, Y1; ABOVE; VBLENDVPD Y2, Y0, Y1, Y0

// Arithmetic passes a quiet NaN on in silence, but a minimum raises the flag.
#define ARITH32(INSN, B) INSN B, Y0, Y0; VMINPS Y0, Y0, Y1
#define ARITH64(INSN, B) INSN B, Y0, Y0; VMINPD Y0, Y0, Y1

// The instructions return b for zeros of either sign, so a's sign is merged in:
// a minimum is negative if a is, and a maximum only if a is.
#define FMIN(INSN, B) VPAND Y15, Y0, Y1; INSN B, Y0, Y0; VPOR Y1, Y0, Y0
#define FMAX(INSN, B) VPOR Y14, Y0, Y1; INSN B, Y0, Y0; VPAND Y1, Y0, Y0

TEXT ·sum8(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPADDB)

TEXT ·sum16(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPADDW)

TEXT ·sum32(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPADDD)

TEXT ·sum64(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPADDQ)

TEXT ·prod16(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMULLW)

TEXT ·prod32(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMULLD)

TEXT ·minS8(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMINSB)

TEXT ·minS16(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMINSW)

TEXT ·minS32(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMINSD)

TEXT ·maxS8(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMAXSB)

TEXT ·maxS16(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMAXSW)

TEXT ·maxS32(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMAXSD)

TEXT ·minU8(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMINUB)

TEXT ·minU16(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMINUW)

TEXT ·minU32(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMINUD)

TEXT ·maxU8(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMAXUB)

TEXT ·maxU16(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMAXUW)

TEXT ·maxU32(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPMAXUD)

TEXT ·andBits(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPAND)

TEXT ·orBits(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPOR)

TEXT ·xorBits(SB), NOSPLIT, $0-32
	BODY(PLAIN, VPXOR)

TEXT ·minS64(SB), NOSPLIT, $0-32
	BODY(MIN64, ABOVE_S64)

TEXT ·maxS64(SB), NOSPLIT, $0-32
	BODY(MAX64, ABOVE_S64)

TEXT ·minU64(SB), NOSPLIT, $0-32
	MASKS64
	BODY(MIN64, ABOVE_U64)

TEXT ·maxU64(SB), NOSPLIT, $0-32
	MASKS64
	BODY(MAX64, ABOVE_U64)

TEXT ·sumF32(SB), NOSPLIT, $8-32
	FLOAT(ARITH32, VADDPS, VCMPPS)

TEXT ·prodF32(SB), NOSPLIT, $8-32
	FLOAT(ARITH32, VMULPS, VCMPPS)

TEXT ·minF32(SB), NOSPLIT, $8-32
	MASKS32
	FLOAT(FMIN, VMINPS, VCMPPS)

TEXT ·maxF32(SB), NOSPLIT, $8-32
	MASKS32
	FLOAT(FMAX, VMAXPS, VCMPPS)

TEXT ·sumF64(SB), NOSPLIT, $8-32
	FLOAT(ARITH64, VADDPD, VCMPPD)

TEXT ·prodF64(SB), NOSPLIT, $8-32
	FLOAT(ARITH64, VMULPD, VCMPPD)

TEXT ·minF64(SB), NOSPLIT, $8-32
	MASKS64
	FLOAT(FMIN, VMINPD, VCMPPD)

TEXT ·maxF64(SB), NOSPLIT, $8-32
	MASKS64
	FLOAT(FMAX, VMAXPD, VCMPPD)
