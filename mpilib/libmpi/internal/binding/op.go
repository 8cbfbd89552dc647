//go:build cgo

package binding

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// An operator is predefined, or else has a function of the program's.
type operator struct {
	name     string // without MPI_
	id       reduce.ID
	families family
	logical  bool
	kernels  map[*operand]*reduce.Op

	lastOperand *operand // since the map is slow
	lastKernel  *reduce.Op

	function    Address
	fortran     bool // the function is Fortran's
	commutative bool
}

func predefineOps() {
	for _, op := range []*operator{
		{name: "SUM", id: reduce.Sum, families: integers | reals | complexes},
		{name: "PROD", id: reduce.Prod, families: integers | reals | complexes},
		{name: "MIN", id: reduce.Min, families: integers | reals},
		{name: "MAX", id: reduce.Max, families: integers | reals},
		{name: "BAND", id: reduce.And, families: integers | bytes},
		{name: "BOR", id: reduce.Or, families: integers | bytes},
		{name: "BXOR", id: reduce.Xor, families: integers | bytes},
		{name: "LAND", id: reduce.And, families: integers | logicals, logical: true},
		{name: "LOR", id: reduce.Or, families: integers | logicals, logical: true},
		{name: "LXOR", id: reduce.Xor, families: integers | logicals, logical: true},
		{name: "MINLOC", id: reduce.MinLoc, families: pairs},
		{name: "MAXLOC", id: reduce.MaxLoc, families: pairs},
		{name: "REPLACE"}, // these two are for windows
		{name: "NO_OP"},
	} {
		op.kernels = map[*operand]*reduce.Op{}
		op.commutative = op.families != 0
		ops.predefine("MPI_"+op.name, op)
	}
}

// kernelFor returns a predefined operator over the elements of t.
func (op *operator) kernelFor(t *dataType) *reduce.Op {
	o := t.operand
	if o == nil || o.family&op.families == 0 {
		raise(errOp, "MPI_%s is not defined for %s", op.name, t.describe())
	}
	if o != op.lastOperand {
		op.lastOperand, op.lastKernel = o, op.kernelOver(o)
	}
	return op.lastKernel
}

func (op *operator) kernelOver(o *operand) *reduce.Op {
	kernel := op.kernels[o]
	if kernel != nil {
		return kernel
	}
	if o.kind != datatype.NoKind && !op.logical {
		kernel = reduce.Builtin(op.id, reduce.Numbers(o.kind))
	} else {
		kernel = reduce.NewUser(kernelNamed(strings.ToLower(op.name)+"_"+o.cType), true)
	}
	op.kernels[o] = kernel
	return kernel
}

func kernelNamed(name string) func(dst, a, b []byte) {
	if kernel := halfKernels[name]; kernel != nil {
		return kernel
	}
	return findKernel(name)
}

func (t *dataType) describe() string {
	if t.name == "" {
		return "this derived datatype"
	}
	return t.name
}

// userKernel returns the program's operator over packed elements of t, whose handle must stay valid.
func (op *operator) userKernel(t *dataType) *reduce.Op {
	const maxElements = 1 << 24 // in one call of the function, whose length may be an int
	return reduce.NewUser(func(dst, a, b []byte) {
		for len(dst) > 0 {
			n := min(len(dst)/t.size, maxElements) * t.size
			op.apply(t, dst[:n], a[:n], b[:n])
			dst, a, b = dst[n:], a[n:], b[n:]
		}
	}, op.commutative)
}

// apply calls the program's function on copies that are laid out as t says, since it changes an operand and needs alignment.
func (op *operator) apply(t *dataType, dst, a, b []byte) {
	count := len(dst) / t.size
	in, inout := t.scratch(count), t.scratch(count)
	defer release(in.memory)
	defer release(inout.memory)
	in.Unpack(a, 0)
	inout.Unpack(b, 0)
	byReference(op.function, 2, int(in.base), int(inout.base), count, t.handle.in(op.fortran))
	if thisThread().threw() {
		panic(fatalError{errors.New("an exception has left the operator, so the reduction cannot end; catch it there")})
	}
	inout.Pack(dst, 0)
}

// A scratch is a buffer in C's memory.
type scratch struct {
	datatype.Buffer
	memory, base Address
}

// scratch returns room for count copies of s. It covers their bounds too, since a function may assign whole structs.
func (s *shape) scratch(count int) scratch {
	const alignment = 16 // that of malloc
	reach := (count - 1) * s.extent()
	start, end := s.trueLower, s.trueUpper
	if s.lower.at <= start && end <= s.upper.at {
		start, end = s.lower.at, s.upper.at
	}
	start, end = (start+min(reach, 0))&^(alignment-1), end+max(reach, 0)
	memory := allocate(end - start)
	if memory == 0 {
		panic(fatalError{fmt.Errorf("the operator needs a copy of operands that span %d bytes, which cannot be allocated", end-start)})
	}
	base := memory.plus(-start)
	return scratch{s.at(base, count), memory, base}
}

// OpCreate is MPI_Op_create.
func (c *Call) OpCreate(function Address, commutative bool, handle Ref) {
	if function == 0 {
		raiseNull("the function")
	}
	handle.setHandle(ops.add(&operator{function: function, fortran: c.fortran, commutative: commutative}))
}

// OpFree is MPI_Op_free.
func (c *Call) OpFree(handle Ref) {
	ops.toFree(handle)
	ops.free(handle)
}

// OpCommutative is MPI_Op_commutative.
func (c *Call) OpCommutative(h Handle, flag Ref) { flag.setBool(ops.get(h).commutative) }
