package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/libmpi/internal/table"
)

// fortranDeclarations is what the table does not give. The common blocks are MPICH's, so that
// front/fortran.c knows the special addresses of a program built for either ABI.
const fortranDeclarations = `      integer, parameter :: MPI_STATUS_SIZE = MPI_F_STATUS_SIZE
      integer, parameter :: MPI_SOURCE = MPI_F_SOURCE + 1
      integer, parameter :: MPI_TAG = MPI_F_TAG + 1
      integer, parameter :: MPI_ERROR = MPI_F_ERROR + 1
      integer, parameter :: MPI_INTEGER_KIND = 4
      integer, parameter :: MPI_ADDRESS_KIND = 8
      integer, parameter :: MPI_COUNT_KIND = 8
      integer, parameter :: MPI_OFFSET_KIND = 8
      integer(8), parameter :: MPI_DISPLACEMENT_CURRENT = -1
      logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false.
      logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.
      integer MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC
      integer MPI_ERRCODES_IGNORE(1)
      integer MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
      character MPI_ARGVS_NULL(1, 1), MPI_ARGV_NULL(1)
      common /MPIPRIV1/ MPI_BOTTOM, MPI_IN_PLACE, MPI_STATUS_IGNORE
      common /MPIPRIV2/ MPI_STATUSES_IGNORE, MPI_ERRCODES_IGNORE
      common /MPIPRIVC/ MPI_ARGVS_NULL, MPI_ARGV_NULL
      common /MPIFCMB5/ MPI_UNWEIGHTED
      common /MPIFCMB9/ MPI_WEIGHTS_EMPTY
      common /MPIFCMBA/ MPI_BUFFER_AUTOMATIC`

// headerDeclarations are those that mpi_f08 has in another form.
const headerDeclarations = `      integer MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
      integer MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)
      external MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, MPI_DUP_FN
      external MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN
      external MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN
      external MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN
      external MPI_COMM_DUP_FN, MPI_TYPE_DUP_FN, MPI_WIN_DUP_FN
      external MPI_CONVERSION_FN_NULL
      real(8), external :: MPI_WTIME, MPI_WTICK, PMPI_WTIME, PMPI_WTICK
      integer(8), external :: MPI_AINT_ADD, MPI_AINT_DIFF`

// anyTypeDirectives turn off the compiler's checks of an argument.
const anyTypeDirectives = "!GCC$ ATTRIBUTES NO_ARG_CHECK :: %s\n  !DIR$ IGNORE_TKR %[1]s"

type fortranConstant struct {
	name       string
	value      int64
	handleType string // if it is a handle
}

func fortranConstants(t *table.Table) []fortranConstant {
	var constants []fortranConstant
	for _, c := range t.Constants {
		value, err := strconv.ParseInt(cmp.Or(c.Values[standardABI], c.FortranOnly[standardABI]), 0, 32)
		if err != nil || strings.HasPrefix(c.Name, "MPI_T_") {
			continue
		}
		if strings.HasPrefix(c.Name, "MPI_MAX_") {
			value-- // C's lengths count the final zero
		}
		if c.Type == "int" {
			constants = append(constants, fortranConstant{c.Name, value, ""})
		} else if table.IsHandleKind(strings.TrimPrefix(c.Type, "MPI_")) {
			constants = append(constants, fortranConstant{c.Name, value, c.Type})
		}
	}
	return constants
}

// fortranHeader returns mpif.h, which suits both fixed and free form.
func fortranHeader(t *table.Table) *source {
	s := new(source)
	s.line("! %s", notice)
	for _, c := range fortranConstants(t) {
		s.line("      integer, parameter :: %s = %d", c.name, c.value)
	}
	s.line("%s\n%s", fortranDeclarations, headerDeclarations)
	return s
}

// fortranModule returns the source of the module mpi, which has no code.
func fortranModule(t *table.Table) *source {
	s := new(source)
	s.line("! %s\nmodule mpi\nuse mpi_f08_types\nimplicit none\ninclude 'mpif.h'\ninterface", notice)
	for _, f := range t.Functions {
		if !f.COnly && hasErrorCode(f) {
			fortranInterface(s, "MPI_", f)
			fortranInterface(s, "PMPI_", f)
		}
	}
	s.line("end interface\nend module mpi")
	return s
}

// hasErrorCode reports whether f's last parameter in Fortran is ierror.
func hasErrorCode(f table.Function) bool {
	return f.Returns == "" && !slices.ContainsFunc(f.Params, func(p table.Param) bool { return p.Kind == table.Variadic })
}

func fortranParams(f table.Function) []table.Param {
	return slices.DeleteFunc(slices.Clone(f.Params), func(p table.Param) bool { return p.COnly })
}

func fortranInterface(s *source, prefix string, f table.Function) {
	params := fortranParams(f)
	s.line("subroutine %s%s( &", prefix, f.Name)
	for _, p := range params {
		s.line("    %s, &", p.Name)
	}
	s.line("    ierror)\n  import MPI_STATUS_SIZE")
	for _, p := range params {
		if takesAnyType(p) || describesBlocks(f, p) {
			s.line("  "+anyTypeDirectives, p.Name)
		}
		s.line("  %s :: %s%s", fortranType(p), p.Name, fortranShape(p))
	}
	s.line("  integer(4) :: ierror\nend subroutine")
}

// takesAnyType includes the pointers, which are integers, Cray pointers or C_PTR.
func takesAnyType(p table.Param) bool {
	return p.Kind == "buffer" || p.Kind == "pointer"
}

// describesBlocks reports whether p is a list or a datatype of an uneven all-to-all. MPICH's module does
// not check those, and programs written for it give 0 for the lists that MPI_IN_PLACE leaves unused.
func describesBlocks(f table.Function, p table.Param) bool {
	return (f.Does == "Alltoallv" || f.Does == "Alltoallw") && (p.IsArray() || p.Kind == "Datatype")
}

func fortranType(p table.Param) string {
	switch {
	case takesAnyType(p):
		return "real, dimension(*), target" // or gfortran concludes that no later call can touch a buffer
	case p.IsCallback():
		return "external"
	case p.IsString():
		return "character(*)"
	case p.Kind == "bool":
		return "logical(4)"
	case p.Kind == "state":
		return "integer(8), target" // a later call's callback may change it
	case p.IsWide() || p.Kind == "value":
		return "integer(8)"
	}
	return "integer(4)"
}

func fortranShape(p table.Param) string {
	switch {
	case p.Kind == "Status" && p.IsArray():
		return "(MPI_STATUS_SIZE, *)"
	case p.Kind == "Status":
		return "(MPI_STATUS_SIZE)"
	case p.Kind == "triple":
		return "(3, *)"
	case p.Kind == "word" && p.Suffix == "*[]":
		return "(count, *)"
	case p.IsArray():
		return "(*)"
	}
	return ""
}
