package main

import (
	"fmt"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/libmpi/internal/table"
)

// front returns an ABI's entry points. Each puts its arguments in an array of
// integers, and passes that on with the function's place in the table.
func front(t *table.Table, abi string) *source {
	s := new(source)
	s.line("/* %s */\n#include \"front.h\"\n", notice)
	handleSymbols(s, t, abi)
	s.line("const struct gompi_constant gompi_constants[] = {")
	for _, c := range t.Constants {
		if c.Values[abi] != "" {
			s.line("\t{%q, (intptr_t)%s},", c.Name, c.Name)
		} else if c.FortranOnly[abi] != "" {
			s.line("\t{%q, %s},", c.Name, c.FortranOnly[abi])
		}
	}
	s.line("\t{0, 0},\n};")
	for index, f := range t.Functions {
		if f.Name == "Abort" {
			s.line("\nconst int gompi_abort_function = %d;", index)
		}
		if f.Front {
			continue
		}
		if f.In(abi) {
			cEntry(s, index, f)
		}
		if !f.COnly {
			fortranEntry(s, index, f)
		}
		if abi == openMPI {
			openMPIAliases(s, f)
		}
	}
	f08Entries(s, t, abi)
	if abi == openMPI {
		openMPISizeof(s)
	}
	return s
}

func cEntry(s *source, index int, f table.Function) {
	s.line("\nEXPORT %s\n{", f.Prototype("PMPI_"))
	var args []string
	for _, p := range f.Params {
		args = append(args, cArgument(p))
	}
	switch {
	case f.Cast:
		s.line("\treturn %s;", conversion(f))
	case f.Answers != "":
		for _, p := range f.Params {
			s.line("\t(void)%s;", p.Name)
		}
		s.line("\treturn gompi_tool_answer(MPI_%s);", f.Answers)
	default:
		s.line("\treturn CALL(%s, %d, GOMPI_C, %s);", wayOf(f), index, argumentList(args))
	}
	s.line("}\nPROFILED(MPI_%s, PMPI_%[1]s);", f.Name)
}

// wayOf returns the function that an entry point passes its arguments to.
func wayOf(f table.Function) string {
	if f.Shortcut {
		return "gompi_call_" + f.Does
	}
	return "gompi_call"
}

func cArgument(p table.Param) string {
	if p.Kind == "weight" {
		return fmt.Sprintf("gompi_weights(%s)", p.Name)
	}
	return "(intptr_t)" + p.Name
}

func fortranEntry(s *source, index int, f table.Function) {
	name := strings.ToLower(f.Name)
	fortranSubroutine(s, index, f, name, "GOMPI_FORTRAN")
	if hasParam(f, "baseptr") { // the form for a C_PTR, which is passed as the integer is
		s.line("PROFILED(mpi_%s_cptr_, pmpi_%[1]s_);\nPROFILED(pmpi_%[1]s_cptr_, pmpi_%[1]s_);", name)
	}
}

// fortranSubroutine writes f under a name. The lengths of strings follow the other arguments, in the array too.
func fortranSubroutine(s *source, index int, f table.Function, name, language string, prologue ...string) {
	var params, args, lengthParams, lengths []string
	for _, p := range f.Params {
		if p.COnly {
			args = append(args, "0")
			continue
		}
		params = append(params, "void *"+p.Name)
		args = append(args, fortranArgument(p))
		if p.IsString() {
			lengthParams = append(lengthParams, "size_t length_of_"+p.Name)
			lengths = append(lengths, "(int)length_of_"+p.Name) // Open MPI's mpi_f08 passes an int
		}
	}
	params = append(append(params, "int *ierror"), lengthParams...)
	s.line("\nEXPORT void pmpi_%s_(%s)\n{", name, strings.Join(params, ", "))
	for _, statement := range prologue {
		s.line("\t%s", statement)
	}
	s.line("\tint code = CALL(%s, %d, %s, %s);", wayOf(f), index, language, argumentList(append(args, lengths...)))
	s.line("\tif (ierror)\n\t\t*ierror = code;") // mpi_f08 may leave it out
	s.line("}\nPROFILED(mpi_%s_, pmpi_%[1]s_);", name)
}

// fortranArgument returns the expression that makes p what it would be in C.
func fortranArgument(p table.Param) string {
	switch {
	case p.Kind == "buffer":
		return fmt.Sprintf("gompi_fortran_buffer(%s)", p.Name)
	case p.Kind == "word" || p.Kind == "errcode":
		return fmt.Sprintf("gompi_fortran_spawn_array(%s)", p.Name)
	case p.Kind == "Status":
		return fmt.Sprintf("gompi_fortran_status(%s)", p.Name)
	case strings.HasPrefix(p.Kind, "Datarep_conversion_function"):
		return fmt.Sprintf("gompi_fortran_conversion(%s)", p.Name)
	case p.Suffix != "" || p.Kind == "pointer" || p.Kind == "state" || p.IsString():
		return cArgument(p)
	case p.IsWide() || p.Kind == "value":
		return "*(intptr_t *)" + p.Name
	case p.IsHandle():
		return fmt.Sprintf("gompi_handle_from_int(%d, *(int *)%s)", table.HandleKindIndex(p.Kind), p.Name)
	}
	return "*(int *)" + p.Name
}

func argumentList(args []string) string {
	if len(args) == 0 {
		return "0" // C has no empty array
	}
	return strings.Join(args, ", ")
}
