package main

import (
	"fmt"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/libmpi/internal/table"
)

const f08TypesHead = `module mpi_f08_types
implicit none
private
public :: MPI_Status, operator(==), operator(/=), MPI_Sizeof, PMPI_Sizeof, MPI_F_sync_reg, PMPI_F_sync_reg
public :: MPI_Status_f2f08, PMPI_Status_f2f08, MPI_Status_f082f, PMPI_Status_f082f
type, bind(c) :: MPI_Status
  integer(4) :: MPI_SOURCE, MPI_TAG, MPI_ERROR
  integer(4), private :: internal(5)
end type
interface
  subroutine MPI_F_sync_reg(buf)
    !GCC$ ATTRIBUTES NO_ARG_CHECK :: buf
    !DIR$ IGNORE_TKR buf
    real, dimension(*), target :: buf
  end
  subroutine MPI_Status_f2f08(f_status, f08_status, ierror)
    import
    integer(4), intent(in) :: f_status(*)
    type(MPI_Status) :: f08_status
    integer(4), optional :: ierror
  end
  subroutine MPI_Status_f082f(f08_status, f_status, ierror)
    import
    type(MPI_Status), intent(in) :: f08_status
    integer(4) :: f_status(*)
    integer(4), optional :: ierror
  end
end interface
procedure(MPI_F_sync_reg) :: PMPI_F_sync_reg
procedure(MPI_Status_f2f08) :: PMPI_Status_f2f08
procedure(MPI_Status_f082f) :: PMPI_Status_f082f`

// sizeofKinds are the kinds that MPI_Sizeof takes. gfortran defines the macro of each one that only some machines have.
var sizeofKinds = []struct {
	types string
	kind  int
	macro string
}{
	{"integer logical character", 1, ""}, {"integer logical", 2, ""},
	{"integer logical real complex", 4, ""}, {"integer logical real complex", 8, ""},
	{"integer", 16, "__GFC_INT_16__"}, {"real complex", 10, "__GFC_REAL_10__"}, {"real complex", 16, "__GFC_REAL_16__"},
}

// f08TypesModule returns the source of what the modules mpi and mpi_f08 share. It is the
// only Fortran with code, which is linked into the front and needs no run-time library.
func f08TypesModule(t *table.Table) *source {
	s, bodies := new(source), new(source)
	s.line("! %s\n%s", notice, f08TypesHead)
	for _, c := range fortranConstants(t) {
		if c.handleType != "" && strings.HasSuffix(c.name, "_NULL") { // one for each type
			f08Handle(s, bodies, strings.TrimPrefix(c.handleType, "MPI_"))
		}
	}
	for _, k := range sizeofKinds {
		condition := "1"
		if k.macro != "" {
			condition = "defined " + k.macro
		}
		s.line("#if %s", condition)
		bodies.line("#if %s", condition)
		for typeName := range strings.FieldsSeq(k.types) {
			f08Sizeof(s, bodies, typeName, k.kind)
		}
		s.line("#endif")
		bodies.line("#endif")
	}
	s.line("contains\n%send module mpi_f08_types", bodies)
	return s
}

func f08Handle(s, bodies *source, kind string) {
	s.line("type, bind(c), public :: MPI_%s\n  integer(4) :: MPI_VAL\nend type", kind)
	for _, op := range []struct{ symbol, name string }{{"==", "same_" + kind}, {"/=", "other_" + kind}} {
		s.line("interface operator(%s)\n  module procedure %s\nend interface", op.symbol, op.name)
		bodies.line("elemental logical function %s(a, b)\n  type(MPI_%s), intent(in) :: a, b", op.name, kind)
		bodies.line("  %s = a%%MPI_VAL %s b%%MPI_VAL\nend function", op.name, op.symbol)
	}
}

func f08Sizeof(s, bodies *source, typeName string, kind int) {
	name := fmt.Sprint("sizeof_", typeName, kind)
	for _, prefix := range []string{"MPI_", "PMPI_"} {
		s.line("interface %sSizeof\n  module procedure %s\nend interface", prefix, name)
	}
	bodies.line("subroutine %s(x, size, ierror)\n  %s(kind=%d), intent(in) :: x(..)", name, typeName, kind)
	bodies.line("  integer(4), intent(out) :: size\n  integer(4), optional, intent(out) :: ierror")
	bodies.line("  size = storage_size(x) / 8\n  if (present(ierror)) ierror = 0\nend subroutine")
}
