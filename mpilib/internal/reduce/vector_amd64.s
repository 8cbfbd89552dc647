#include "textflag.h"

// Each operation takes a in Y0 and b in Y1, and leaves its result in Y0. It may
// use Y2 and Y3. Y15 holds the sign bit of each element, and Y14 the other bits.

#define STEP(OP, off) \
	VMOVDQU off(SI), Y0; \
	VMOVDQU off(DX), Y1; \
	OP;                  \
	VMOVDQU Y0, off(DI)

#define ADVANCE(n) \
	ADDQ $n, SI; \
	ADDQ $n, DX; \
	ADDQ $n, DI

#define BODY(OP) \
	MOVQ dst+0(FP), DI;    \
	MOVQ a+8(FP), SI;      \
	MOVQ b+16(FP), DX;     \
	MOVQ bytes+24(FP), CX; \
	SUBQ $128, CX;         \
	JLT  rest;             \
	PCALIGN $32;           \
four:                          \
	STEP(OP, 0);           \
	STEP(OP, 32);          \
	STEP(OP, 64);          \
	STEP(OP, 96);          \
	ADVANCE(128);          \
	SUBQ $128, CX;         \
	JGE  four;             \
rest:                          \
	ADDQ $128, CX;         \
	JZ   done;             \
one:                           \
	STEP(OP, 0);           \
	ADVANCE(32);           \
	SUBQ $32, CX;          \
	JNZ  one;              \
done:                          \
	VZEROUPPER;            \
	RET

#define MASKS32 VPCMPEQD Y14, Y14, Y14; VPSLLD $31, Y14, Y15; VPSRLD $1, Y14, Y14
#define MASKS64 VPCMPEQD Y14, Y14, Y14; VPSLLQ $63, Y14, Y15; VPSRLQ $1, Y14, Y14

#define PLAIN(INSN) INSN Y1, Y0, Y0

// AVX2 has no 64-bit minimum or maximum, and compares only signed numbers.
#define ABOVE_S64 VPCMPGTQ Y1, Y0, Y2
#define ABOVE_U64 VPXOR Y15, Y0, Y2; VPXOR Y15, Y1, Y3; VPCMPGTQ Y3, Y2, Y2
#define MIN64(ABOVE) ABOVE; VBLENDVPD Y2, Y1, Y0, Y0
#define MAX64(ABOVE) ABOVE; VBLENDVPD Y2, Y0, Y1, Y0

// Predicate 3 sets every bit of a lane that is NaN, which is the canonical NaN.
#define ARITH(INSN, CMP) INSN Y1, Y0, Y0; CMP $3, Y0, Y0, Y2; VPOR Y2, Y0, Y0

// The instructions return b for zeros of either sign, so a's sign is merged in:
// a minimum is negative if a is, and a maximum only if a is.
#define FMIN(INSN, CMP) CMP $3, Y1, Y0, Y2; VPAND Y15, Y0, Y3; INSN Y1, Y0, Y0; VPOR Y3, Y0, Y0; VPOR Y2, Y0, Y0
#define FMAX(INSN, CMP) CMP $3, Y1, Y0, Y2; VPOR Y14, Y0, Y3; INSN Y1, Y0, Y0; VPAND Y3, Y0, Y0; VPOR Y2, Y0, Y0

TEXT ·sum8(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPADDB))

TEXT ·sum16(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPADDW))

TEXT ·sum32(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPADDD))

TEXT ·sum64(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPADDQ))

TEXT ·prod16(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMULLW))

TEXT ·prod32(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMULLD))

TEXT ·minS8(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMINSB))

TEXT ·minS16(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMINSW))

TEXT ·minS32(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMINSD))

TEXT ·maxS8(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMAXSB))

TEXT ·maxS16(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMAXSW))

TEXT ·maxS32(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMAXSD))

TEXT ·minU8(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMINUB))

TEXT ·minU16(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMINUW))

TEXT ·minU32(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMINUD))

TEXT ·maxU8(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMAXUB))

TEXT ·maxU16(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMAXUW))

TEXT ·maxU32(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPMAXUD))

TEXT ·andBits(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPAND))

TEXT ·orBits(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPOR))

TEXT ·xorBits(SB), NOSPLIT, $0-32
	BODY(PLAIN(VPXOR))

TEXT ·minS64(SB), NOSPLIT, $0-32
	BODY(MIN64(ABOVE_S64))

TEXT ·maxS64(SB), NOSPLIT, $0-32
	BODY(MAX64(ABOVE_S64))

TEXT ·minU64(SB), NOSPLIT, $0-32
	MASKS64
	BODY(MIN64(ABOVE_U64))

TEXT ·maxU64(SB), NOSPLIT, $0-32
	MASKS64
	BODY(MAX64(ABOVE_U64))

TEXT ·sumF32(SB), NOSPLIT, $0-32
	BODY(ARITH(VADDPS, VCMPPS))

TEXT ·prodF32(SB), NOSPLIT, $0-32
	BODY(ARITH(VMULPS, VCMPPS))

TEXT ·minF32(SB), NOSPLIT, $0-32
	MASKS32
	BODY(FMIN(VMINPS, VCMPPS))

TEXT ·maxF32(SB), NOSPLIT, $0-32
	MASKS32
	BODY(FMAX(VMAXPS, VCMPPS))

TEXT ·sumF64(SB), NOSPLIT, $0-32
	BODY(ARITH(VADDPD, VCMPPD))

TEXT ·prodF64(SB), NOSPLIT, $0-32
	BODY(ARITH(VMULPD, VCMPPD))

TEXT ·minF64(SB), NOSPLIT, $0-32
	MASKS64
	BODY(FMIN(VMINPD, VCMPPD))

TEXT ·maxF64(SB), NOSPLIT, $0-32
	MASKS64
	BODY(FMAX(VMAXPD, VCMPPD))
