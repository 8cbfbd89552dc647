package unwind

import (
	"encoding/binary"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// negateRAState is DW_CFA_AARCH64_negate_ra_state, and negateRAStateWithPC its newer form.
const (
	negateRAState       = 0x2d
	negateRAStateWithPC = 0x2c
)

// cfaOperands spells the operands of each instruction: r is the register whose rule it sets, n a number of variable
// length, e an expression, and a digit that many bytes.
func cfaOperands(opcode byte) (operands string, known bool) {
	switch opcode {
	case frame.DW_CFA_nop, frame.DW_CFA_advance_loc, frame.DW_CFA_restore, frame.DW_CFA_remember_state,
		frame.DW_CFA_restore_state, negateRAState, negateRAStateWithPC:
		return "", true
	case frame.DW_CFA_advance_loc1:
		return "1", true
	case frame.DW_CFA_advance_loc2:
		return "2", true
	case frame.DW_CFA_advance_loc4:
		return "4", true
	case frame.DW_CFA_offset, frame.DW_CFA_def_cfa_register, frame.DW_CFA_def_cfa_offset, frame.DW_CFA_def_cfa_offset_sf,
		frame.DW_CFA_GNU_args_size:
		return "n", true
	case frame.DW_CFA_def_cfa, frame.DW_CFA_def_cfa_sf:
		return "nn", true
	case frame.DW_CFA_def_cfa_expression:
		return "e", true
	case frame.DW_CFA_restore_extended, frame.DW_CFA_undefined, frame.DW_CFA_same_value:
		return "r", true
	case frame.DW_CFA_offset_extended, frame.DW_CFA_offset_extended_sf, frame.DW_CFA_register, frame.DW_CFA_val_offset,
		frame.DW_CFA_val_offset_sf:
		return "rn", true
	case frame.DW_CFA_expression, frame.DW_CFA_val_expression:
		return "re", true
	}
	return "", false
}

// cfaInstruction is one instruction of a CIE's or an FDE's program.
type cfaInstruction struct {
	opcode   byte // without the operand that some hold in their low bits
	bytes    []byte
	setsRule bool
	register uint64
	number   uint64 // the last number among the operands
}

// nextInstruction decodes an instruction from a slice's cursor, and fails the cursor if it cannot.
func nextInstruction(c *cursor) cfaInstruction {
	const highBits = 0xc0
	start := c.position
	in := cfaInstruction{opcode: c.byte()}
	if in.opcode&highBits != 0 {
		in.register = uint64(in.opcode &^ highBits)
		in.opcode &= highBits
		in.setsRule = in.opcode != frame.DW_CFA_advance_loc
	}
	operands, known := cfaOperands(in.opcode)
	for _, operand := range operands {
		switch operand {
		case 'r':
			in.register = c.uleb()
			in.setsRule = true
		case 'n':
			in.number = c.uleb()
		case 'e':
			known = len(c.bytes(c.uleb())) <= maxExpressionBytes
		default:
			c.bytes(uint64(operand - '0'))
		}
	}
	c.failed = c.failed || !known
	in.bytes = c.window[start:c.position]
	return in
}

// rewritePrograms checks an FDE's programs against the limits, and rewrites what the library would get wrong:
//   - It refuses negate_ra_state. That is dropped, since authentication bits are always removed.
//   - It takes restore for undefined, which marks the outermost frame. That becomes the CIE's rule.
//   - It does not scale the operand of val_offset. That becomes val_offset_sf.
func rewritePrograms(fde *frame.FrameDescriptionEntry) bool {
	var r cfaRewriter
	initial, ok := r.rewrite(fde.CIE.InitialInstructions)
	if !ok {
		return false
	}
	r.initial = r.latest
	fde.CIE.InitialInstructions = initial
	fde.Instructions, ok = r.rewrite(fde.Instructions)
	return ok
}

type cfaRewriter struct {
	initial, latest   [registerCount][]byte // the instruction that set each register's rule
	remembered, depth int                   // of the stack of rows
}

func (r *cfaRewriter) rewrite(program []byte) ([]byte, bool) {
	var out []byte
	c := sliceCursor(program)
	for c.position < uint64(len(program)) {
		in := nextInstruction(c)
		if c.failed || len(out) > 2*maxEntryBytes {
			return nil, false
		}
		if in.setsRule && in.register >= registerCount {
			continue // a vector register, on which no general one depends
		}
		switch in.opcode {
		case negateRAState, negateRAStateWithPC:
			continue
		case frame.DW_CFA_remember_state:
			r.remembered++
			r.depth++
		case frame.DW_CFA_restore_state:
			r.depth--
		case frame.DW_CFA_restore, frame.DW_CFA_restore_extended:
			in.bytes = r.initial[in.register]
			if in.bytes == nil {
				in.bytes = []byte{frame.DW_CFA_same_value, byte(in.register)}
			}
		case frame.DW_CFA_val_offset:
			in.bytes = binary.AppendUvarint([]byte{frame.DW_CFA_val_offset_sf, byte(in.register)}, in.number)
			in.bytes[len(in.bytes)-1] |= 0x80 // a further zero byte keeps the number positive
			in.bytes = append(in.bytes, 0)
		}
		if r.depth < 0 || r.remembered > maxRememberedRows {
			return nil, false
		}
		if in.setsRule {
			r.latest[in.register] = in.bytes
		}
		out = append(out, in.bytes...)
	}
	return out, true
}
