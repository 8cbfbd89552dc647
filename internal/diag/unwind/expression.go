package unwind

// The operations of DWARF expressions that call frame information may use (DWARF 5, 7.7.1).
const (
	opDeref      = 0x06
	opConst1u    = 0x08
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opDup        = 0x12
	opDrop       = 0x13
	opOver       = 0x14
	opPick       = 0x15
	opSwap       = 0x16
	opRot        = 0x17
	opAbs        = 0x19
	opAnd        = 0x1a
	opDiv        = 0x1b
	opMinus      = 0x1c
	opMod        = 0x1d
	opMul        = 0x1e
	opNeg        = 0x1f
	opNot        = 0x20
	opOr         = 0x21
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opShr        = 0x25
	opShra       = 0x26
	opXor        = 0x27
	opBra        = 0x28
	opEq         = 0x29
	opGe         = 0x2a
	opGt         = 0x2b
	opLe         = 0x2c
	opLt         = 0x2d
	opNe         = 0x2e
	opSkip       = 0x2f
	opLit0       = 0x30
	opLit31      = 0x4f
	opBreg0      = 0x70
	opBreg31     = 0x8f
	opBregx      = 0x92
	opDerefSize  = 0x94
	opNop        = 0x96
)

// evaluator is the stack machine of a DWARF expression. Any fault fails its cursor.
type evaluator struct {
	code      *cursor
	operands  []uint64
	registers *registerSet
	stack     stackCopy
}

// evaluate runs an expression on the given operands. It fails if that needs a register or memory that is not known.
func evaluate(expression []byte, registers *registerSet, stack stackCopy, operands ...uint64) (uint64, bool) {
	e := evaluator{code: sliceCursor(expression), operands: operands, registers: registers, stack: stack}
	for range maxExpressionSteps {
		if e.code.position == uint64(len(expression)) {
			result := e.pop()
			return result, !e.code.failed
		}
		e.execute(e.code.byte())
		if e.code.failed {
			break
		}
	}
	return 0, false
}

func (e *evaluator) require(ok bool) {
	if !ok {
		e.code.failed = true
	}
}

func (e *evaluator) push(values ...uint64) {
	e.operands = append(e.operands, values...)
}

func (e *evaluator) peek(depth int) uint64 {
	if depth >= len(e.operands) {
		e.require(false)
		return 0
	}
	return e.operands[len(e.operands)-1-depth]
}

func (e *evaluator) pop() uint64 {
	value := e.peek(0)
	e.operands = e.operands[:max(len(e.operands)-1, 0)]
	return value
}

func (e *evaluator) execute(op byte) {
	switch {
	case op >= opLit0 && op <= opLit31:
		e.push(uint64(op - opLit0))
	case op >= opBreg0 && op <= opBreg31:
		e.pushRegister(uint64(op - opBreg0))
	case op >= opConst1u && op <= opConst8s:
		e.pushConstant(op - opConst1u)
	default:
		e.executeNamed(op)
	}
}

func (e *evaluator) executeNamed(op byte) {
	switch op {
	case opNop:
	case opConstu:
		e.push(e.code.uleb())
	case opConsts:
		e.push(uint64(e.code.sleb()))
	case opBregx:
		e.pushRegister(e.code.uleb())
	case opDeref:
		e.dereference(8)
	case opDerefSize:
		e.dereference(e.code.byte())
	case opDup:
		e.push(e.peek(0))
	case opOver:
		e.push(e.peek(1))
	case opPick:
		e.push(e.peek(int(e.code.byte())))
	case opDrop:
		e.pop()
	case opSwap:
		e.push(e.pop(), e.pop())
	case opRot:
		top, second, third := e.pop(), e.pop(), e.pop()
		e.push(top, third, second)
	case opAbs:
		value := int64(e.pop())
		e.push(uint64(max(value, -value)))
	case opNeg:
		e.push(-e.pop())
	case opNot:
		e.push(^e.pop())
	case opPlusUconst:
		e.push(e.pop() + e.code.uleb())
	case opSkip:
		e.branch(true)
	case opBra:
		e.branch(e.pop() != 0)
	default:
		right, left := e.pop(), e.pop()
		result, ok := binaryOperation(op, left, right)
		e.require(ok)
		e.push(result)
	}
}

// pushConstant reads a constant. The kinds are unsigned and signed in turn, of 1, 2, 4 and 8 bytes.
func (e *evaluator) pushConstant(kind byte) {
	size := uint64(1) << (kind / 2)
	if kind%2 == 0 {
		e.push(e.code.unsigned(size))
	} else {
		e.push(uint64(e.code.signed(size)))
	}
}

func (e *evaluator) pushRegister(number uint64) {
	value, ok := e.registers.get(number)
	e.require(ok)
	e.push(value + uint64(e.code.sleb()))
}

func (e *evaluator) dereference(size byte) {
	value, ok := e.stack.word(e.pop())
	e.require(ok && size <= 8)
	e.push(value & (1<<(8*size) - 1))
}

func (e *evaluator) branch(taken bool) {
	distance := e.code.signed(2)
	if taken {
		e.code.position += uint64(distance)
	}
}

func binaryOperation(op byte, left, right uint64) (uint64, bool) {
	if right == 0 && (op == opDiv || op == opMod) {
		return 0, false
	}
	switch op {
	case opAnd:
		return left & right, true
	case opOr:
		return left | right, true
	case opXor:
		return left ^ right, true
	case opPlus:
		return left + right, true
	case opMinus:
		return left - right, true
	case opMul:
		return left * right, true
	case opDiv:
		return uint64(int64(left) / int64(right)), true
	case opMod:
		return left % right, true
	case opShl:
		return left << right, true
	case opShr:
		return left >> right, true
	case opShra:
		return uint64(int64(left) >> right), true
	}
	return comparison(op, int64(left), int64(right))
}

func comparison(op byte, left, right int64) (uint64, bool) {
	var holds bool
	switch op {
	case opEq:
		holds = left == right
	case opNe:
		holds = left != right
	case opGe:
		holds = left >= right
	case opGt:
		holds = left > right
	case opLe:
		holds = left <= right
	case opLt:
		holds = left < right
	default:
		return 0, false
	}
	if holds {
		return 1, true
	}
	return 0, true
}
