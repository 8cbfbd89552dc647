#include "textflag.h"

// The assembler lacks most of these instructions, so they are encoded here. All
// belong to the group "Advanced SIMD three same", on 128-bit registers.
#define INSN(code, d, n, m) WORD $((code) | (m)<<16 | (n)<<5 | (d))

#define ADD_   0x4e208400
#define MUL_   0x4e209c00
#define SMIN_  0x4e206c00
#define SMAX_  0x4e206400
#define UMIN_  0x6e206c00
#define UMAX_  0x6e206400
#define CMGT_  0x4e203400
#define CMHI_  0x6e203400
#define AND_   0x4e201c00
#define ORR_   0x4ea01c00
#define ORN_   0x4ee01c00
#define EOR_   0x6e201c00
#define BIT_   0x6ea01c00
#define BIF_   0x6ee01c00
#define FADD_  0x4e20d400
#define FMUL_  0x6e20dc00
#define FMIN_  0x4ea0f400
#define FMAX_  0x4e20f400
#define FCMEQ_ 0x4e20e400

// The field that gives the size of an element.
#define I8  0
#define I16 0x400000
#define I32 0x800000
#define I64 0xc00000
#define F32 0
#define F64 0x400000

// Each operation takes a in V0 and V1 and b in V2 and V3, and leaves its result
// in V0 and V1. It may use V4 and V5.
#define BODY(OP) \
	MOVD   dst+0(FP), R0;            \
	MOVD   a+8(FP), R1;              \
	MOVD   b+16(FP), R2;             \
	MOVD   bytes+24(FP), R3;         \
loop:                                    \
	VLD1.P 32(R1), [V0.B16, V1.B16]; \
	VLD1.P 32(R2), [V2.B16, V3.B16]; \
	OP;                              \
	VST1.P [V0.B16, V1.B16], 32(R0); \
	SUBS   $32, R3;                  \
	BNE    loop;                     \
	RET

#define PLAIN(code) INSN(code, 0, 0, 2); INSN(code, 1, 1, 3)

// There is no 64-bit minimum or maximum: take b where a is above it (BIT) or is not (BIF).
#define SELECT(above, take) \
	INSN(above|I64, 4, 0, 2); INSN(above|I64, 5, 1, 3); \
	INSN(take, 0, 2, 4); INSN(take, 1, 3, 5)

// A lane that differs from itself gets every bit set, which is the canonical NaN.
#define FLOAT(code, size) \
	PLAIN(code|size);                                       \
	INSN(FCMEQ_|size, 4, 0, 0); INSN(FCMEQ_|size, 5, 1, 1); \
	INSN(ORN_, 0, 0, 4); INSN(ORN_, 1, 1, 5)

TEXT ·sum8(SB), NOSPLIT, $0-32
	BODY(PLAIN(ADD_|I8))

TEXT ·sum16(SB), NOSPLIT, $0-32
	BODY(PLAIN(ADD_|I16))

TEXT ·sum32(SB), NOSPLIT, $0-32
	BODY(PLAIN(ADD_|I32))

TEXT ·sum64(SB), NOSPLIT, $0-32
	BODY(PLAIN(ADD_|I64))

TEXT ·prod16(SB), NOSPLIT, $0-32
	BODY(PLAIN(MUL_|I16))

TEXT ·prod32(SB), NOSPLIT, $0-32
	BODY(PLAIN(MUL_|I32))

TEXT ·minS8(SB), NOSPLIT, $0-32
	BODY(PLAIN(SMIN_|I8))

TEXT ·maxS8(SB), NOSPLIT, $0-32
	BODY(PLAIN(SMAX_|I8))

TEXT ·minU8(SB), NOSPLIT, $0-32
	BODY(PLAIN(UMIN_|I8))

TEXT ·maxU8(SB), NOSPLIT, $0-32
	BODY(PLAIN(UMAX_|I8))

TEXT ·minS16(SB), NOSPLIT, $0-32
	BODY(PLAIN(SMIN_|I16))

TEXT ·maxS16(SB), NOSPLIT, $0-32
	BODY(PLAIN(SMAX_|I16))

TEXT ·minU16(SB), NOSPLIT, $0-32
	BODY(PLAIN(UMIN_|I16))

TEXT ·maxU16(SB), NOSPLIT, $0-32
	BODY(PLAIN(UMAX_|I16))

TEXT ·minS32(SB), NOSPLIT, $0-32
	BODY(PLAIN(SMIN_|I32))

TEXT ·maxS32(SB), NOSPLIT, $0-32
	BODY(PLAIN(SMAX_|I32))

TEXT ·minU32(SB), NOSPLIT, $0-32
	BODY(PLAIN(UMIN_|I32))

TEXT ·maxU32(SB), NOSPLIT, $0-32
	BODY(PLAIN(UMAX_|I32))

TEXT ·minS64(SB), NOSPLIT, $0-32
	BODY(SELECT(CMGT_, BIT_))

TEXT ·maxS64(SB), NOSPLIT, $0-32
	BODY(SELECT(CMGT_, BIF_))

TEXT ·minU64(SB), NOSPLIT, $0-32
	BODY(SELECT(CMHI_, BIT_))

TEXT ·maxU64(SB), NOSPLIT, $0-32
	BODY(SELECT(CMHI_, BIF_))

TEXT ·andBits(SB), NOSPLIT, $0-32
	BODY(PLAIN(AND_))

TEXT ·orBits(SB), NOSPLIT, $0-32
	BODY(PLAIN(ORR_))

TEXT ·xorBits(SB), NOSPLIT, $0-32
	BODY(PLAIN(EOR_))

TEXT ·sumF32(SB), NOSPLIT, $0-32
	BODY(FLOAT(FADD_, F32))

TEXT ·prodF32(SB), NOSPLIT, $0-32
	BODY(FLOAT(FMUL_, F32))

TEXT ·minF32(SB), NOSPLIT, $0-32
	BODY(FLOAT(FMIN_, F32))

TEXT ·maxF32(SB), NOSPLIT, $0-32
	BODY(FLOAT(FMAX_, F32))

TEXT ·sumF64(SB), NOSPLIT, $0-32
	BODY(FLOAT(FADD_, F64))

TEXT ·prodF64(SB), NOSPLIT, $0-32
	BODY(FLOAT(FMUL_, F64))

TEXT ·minF64(SB), NOSPLIT, $0-32
	BODY(FLOAT(FMIN_, F64))

TEXT ·maxF64(SB), NOSPLIT, $0-32
	BODY(FLOAT(FMAX_, F64))
