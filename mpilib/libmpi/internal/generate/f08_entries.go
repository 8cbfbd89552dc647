package main

import (
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/libmpi/internal/table"
)

// f08Entries writes the entry points of the module mpi_f08.
func f08Entries(s *source, t *table.Table, abi string) {
	for index, f := range t.Functions {
		if !inF08(t, f) || !hasErrorCode(f) {
			continue
		}
		name := strings.ToLower(f.Name)
		switch {
		case abi == "mpich" && usesMPICHInternals(f):
			fortranSubroutine(s, index, f, name+"_f08", "GOMPI_FORTRAN")
			s.line("PROFILED(pmpir_%s_f08_, pmpi_%[1]s_f08_);", name) // its name for the PMPI form
		case abi != standardABI: // the program brings its MPI's own mpi_f08
		case f.Front:
			f08Forwarder(s, f)
		case takesDescriptors(f):
			prologue, language := sectionPrologue(f)
			fortranSubroutine(s, index, f, name+"_f08ts", language, prologue...)
		case hasParam(f, "buffer_addr"): // gets the address, as C does and mpif.h does not
			fortranSubroutine(s, index, f, name+"_f08", "GOMPI_C")
		case f.COnly: // a large-count form
			fortranSubroutine(s, index, f, name+"_f08", "GOMPI_FORTRAN")
		default:
			s.line("PROFILED(mpi_%s_f08_, pmpi_%[1]s_);\nPROFILED(pmpi_%[1]s_f08_, pmpi_%[1]s_);", name)
		}
	}
}

// usesMPICHInternals reports whether MPICH's mpi_f08 does f by more than the C function, so that ours must take its place.
func usesMPICHInternals(f table.Function) bool {
	return hasParam(f, "attribute_val") || slices.ContainsFunc(f.Params, table.Param.IsCallback) && !hasParam(f, "datarep")
}

func hasParam(f table.Function, name string) bool {
	return slices.ContainsFunc(f.Params, func(p table.Param) bool { return p.Name == name })
}

// f08Forwarder makes ierror optional for a subroutine that is written by hand.
func f08Forwarder(s *source, f table.Function) {
	var params, args, lengthParams, lengths []string
	for _, p := range fortranParams(f) {
		params = append(params, "void *"+p.Name)
		args = append(args, p.Name)
		if p.IsString() {
			lengthParams = append(lengthParams, "size_t length_of_"+p.Name)
			lengths = append(lengths, "length_of_"+p.Name)
		}
	}
	params = slices.Concat(params, []string{"int *ierror"}, lengthParams)
	args = slices.Concat(args, []string{"ierror ? ierror : &(int){0}"}, lengths)
	name := strings.ToLower(f.Name)
	s.line("\nEXPORT void pmpi_%s_(%s);", name, strings.Join(params, ", "))
	s.line("EXPORT void pmpi_%s_f08_(%s)\n{\n\tpmpi_%[1]s_(%[3]s);\n}", name, strings.Join(params, ", "), strings.Join(args, ", "))
	s.line("PROFILED(mpi_%s_f08_, pmpi_%[1]s_f08_);", name)
}
