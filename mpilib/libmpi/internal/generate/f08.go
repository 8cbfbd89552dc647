package main

import (
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/libmpi/internal/table"
)

// f08Declarations are those that differ from mpif.h's in their types.
const f08Declarations = `type(MPI_Status) :: MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE(1)
procedure(MPI_Comm_copy_attr_function) :: MPI_COMM_NULL_COPY_FN, MPI_COMM_DUP_FN
procedure(MPI_Type_copy_attr_function) :: MPI_TYPE_NULL_COPY_FN, MPI_TYPE_DUP_FN
procedure(MPI_Win_copy_attr_function) :: MPI_WIN_NULL_COPY_FN, MPI_WIN_DUP_FN
procedure(MPI_Comm_delete_attr_function) :: MPI_COMM_NULL_DELETE_FN
procedure(MPI_Type_delete_attr_function) :: MPI_TYPE_NULL_DELETE_FN
procedure(MPI_Win_delete_attr_function) :: MPI_WIN_NULL_DELETE_FN
procedure(MPI_Datarep_conversion_function) :: MPI_CONVERSION_FN_NULL
procedure(MPI_Datarep_conversion_function_c) :: MPI_CONVERSION_FN_NULL_C`

// f08Module returns the source of the module mpi_f08. It has no code: a handle is passed as mpif.h's
// integer is, so each procedure is an entry point of the front.
func f08Module(t *table.Table) *source {
	s := new(source)
	s.line("! %s\nmodule mpi_f08\nuse mpi_f08_types\nimplicit none", notice)
	for _, c := range fortranConstants(t) {
		if c.handleType != "" {
			s.line("type(%s), parameter :: %s = %[1]s(%[3]d)", c.handleType, c.name, c.value)
		} else {
			s.line("integer, parameter :: %s = %d", c.name, c.value)
		}
	}
	s.line("%s", fortranDeclarations)
	f08Callbacks(s)
	s.line("%s", f08Declarations)
	for _, f := range t.Functions {
		if inF08(t, f) {
			f08Interface(s, f)
		}
	}
	s.line("end module mpi_f08")
	return s
}

// inF08 reports whether the module has a procedure for f.
func inF08(t *table.Table, f table.Function) bool {
	if !f.In(standardABI) || strings.HasPrefix(f.Name, "Attr_") || strings.HasPrefix(f.Name, "Keyval_") {
		return false
	}
	plainName, isLarge := strings.CutSuffix(f.Name, "_c")
	if !isLarge {
		return !f.COnly
	}
	// MPI_ADDRESS_KIND is MPI_COUNT_KIND, so some large-count forms could not be told from their function.
	plain := t.Functions[slices.IndexFunc(t.Functions, func(g table.Function) bool { return g.Name == plainName })]
	return !slices.EqualFunc(f.Params, plain.Params, func(p, q table.Param) bool { return f08Type(p) == f08Type(q) })
}

// f08Interface declares f under its specific and generic names. The PMPI forms borrow the interface, to keep the module small.
func f08Interface(s *source, f table.Function) {
	if !hasErrorCode(f) { // mpif.h's entry point serves
		f08Procedure(s, "MPI_"+f.Name, f)
		s.line("procedure(MPI_%s) :: PMPI_%[1]s", f.Name)
		return
	}
	generic := f.Name
	if !slices.ContainsFunc(f.Params, table.Param.IsCallback) { // Fortran cannot tell procedures apart
		generic = strings.TrimSuffix(generic, "_c")
	}
	specific := f.Name + "_f08"
	if takesDescriptors(f) {
		specific += "ts"
	}
	f08Procedure(s, "MPI_"+specific, f)
	s.line("procedure(MPI_%s)%s :: &\n    PMPI_%[1]s", specific, f08Binding(", ", "PMPI_"+specific, f))
	for _, prefix := range []string{"MPI_", "PMPI_"} {
		s.line("interface %s%s\n  procedure %[1]s%[3]s\nend interface", prefix, generic, specific)
	}
}

func f08Procedure(s *source, name string, f table.Function) {
	params := fortranParams(f)
	var names []string
	for _, p := range params {
		names = append(names, p.Name)
	}
	if hasErrorCode(f) {
		names = append(names, "ierror")
	}
	procedure := map[string]string{"": "subroutine", "double": "real(8) function", "Aint": "integer(8) function"}[f.Returns]
	s.line("interface\n%s %s(%s)%s", procedure, name, strings.Join(names, ", &\n    "), f08Binding(" &\n    ", name, f))
	s.line("  use, intrinsic :: iso_c_binding, only: c_ptr\n  import")
	for _, p := range params {
		if p.Kind == "buffer" && takesDescriptors(f) {
			s.line("  type(*), asynchronous, target :: %s(..)", p.Name)
			continue
		}
		if p.Kind == "buffer" {
			s.line("  "+anyTypeDirectives, p.Name)
		}
		s.line("  %s%s :: %s%s", f08Type(p), f08Intent(p), p.Name, f08Shape(p))
	}
	if hasErrorCode(f) {
		s.line("  integer(4), optional, intent(out) :: ierror")
	}
	s.line("end\nend interface")
}

// f08Binding makes the compiler pass the standard's descriptors, in place of its own.
func f08Binding(separator, name string, f table.Function) string {
	if !takesDescriptors(f) {
		return ""
	}
	return separator + "bind(c, name='" + strings.ToLower(name) + "_')"
}

func f08Type(p table.Param) string {
	switch {
	case p.IsHandle() || p.Kind == "Status":
		return "type(MPI_" + p.Kind + ")"
	case p.IsCallback():
		return "procedure(MPI_" + p.Kind + ")"
	case p.Kind == "pointer" && p.Name == "attribute_val":
		return "integer(8)"
	case p.Kind == "pointer":
		return "type(c_ptr)"
	}
	return fortranType(p)
}

// f08Intent spares the compiler from copying back a section that was only read.
func f08Intent(p table.Param) string {
	isOutput := p.Suffix != "" || p.Kind == "buffer" || p.Kind == "pointer" || p.Kind == "state" || p.Kind == "text"
	if p.Const || !isOutput {
		return ", intent(in)"
	}
	return ""
}

func f08Shape(p table.Param) string {
	switch {
	case p.Kind != "Status":
		return fortranShape(p)
	case p.IsArray():
		return "(*)"
	}
	return ""
}

// f08Callbacks writes the abstract interfaces.
func f08Callbacks(s *source) {
	const address, code = "integer(8) :: ", "integer(4) :: ierror"
	s.line("abstract interface")
	for _, o := range []struct{ prefix, kind, name string }{{"Comm", "Comm", "comm"}, {"Type", "Datatype", "type"}, {"Win", "Win", "win"}} {
		object, key := "type(MPI_"+o.kind+") :: ", "integer(4) :: "+o.name+"_keyval"
		f08Callback(s, o.prefix+"_copy_attr_function", object+"old"+o.name, key,
			address+"extra_state", address+"attribute_val_in", address+"attribute_val_out", "logical(4) :: flag", code)
		f08Callback(s, o.prefix+"_delete_attr_function", object+strings.ToLower(o.kind), key, address+"attribute_val", address+"extra_state", code)
	}
	for _, kind := range []string{"Comm", "File", "Session", "Win"} {
		f08Callback(s, kind+"_errhandler_function", "type(MPI_"+kind+") :: "+strings.ToLower(kind), "integer(4) :: error_code")
	}
	const buffer, datatype = "type(c_ptr), value :: ", "type(MPI_Datatype) :: datatype"
	for _, form := range []struct{ suffix, count string }{{"", "integer(4) :: "}, {"_c", "integer(8) :: "}} {
		f08Callback(s, "User_function"+form.suffix, buffer+"invec", buffer+"inoutvec", form.count+"len", datatype)
		f08Callback(s, "Datarep_conversion_function"+form.suffix,
			buffer+"userbuf", datatype, form.count+"count", buffer+"filebuf", address+"position", address+"extra_state", code)
	}
	f08Callback(s, "Datarep_extent_function", datatype, address+"extent", address+"extra_state", code)
	f08Callback(s, "Grequest_query_function", address+"extra_state", "type(MPI_Status) :: status", code)
	f08Callback(s, "Grequest_free_function", address+"extra_state", code)
	f08Callback(s, "Grequest_cancel_function", address+"extra_state", "logical(4) :: complete", code)
	s.line("end interface")
}

func f08Callback(s *source, name string, declarations ...string) {
	var names []string
	for _, declaration := range declarations {
		_, name, _ := strings.Cut(declaration, ":: ")
		names = append(names, name)
	}
	s.line("subroutine MPI_%s( &\n    %s)", name, strings.Join(names, ", "))
	s.line("  use, intrinsic :: iso_c_binding, only: c_ptr\n  import\n  %s\nend", strings.Join(declarations, "\n  "))
}
