package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/libmpi/internal/table"
)

// openMPI is the ABI whose predefined handles are addresses in C, and small numbers in Fortran.
const openMPI = "openmpi"

// objectSizes gives the size of the symbols behind handles, of which a program may hold its own copies.
var objectSizes = map[string]int{
	"MPI_Comm": 512, "MPI_Datatype": 512, "MPI_Errhandler": 1024, "MPI_File": 1536, "MPI_Group": 256, "MPI_Info": 256,
	"MPI_Message": 256, "MPI_Op": 2048, "MPI_Request": 256, "MPI_Session": 512, "MPI_Win": 512,
}

// handleSymbols defines the symbols behind an ABI's handles, and lists each under its number in Fortran.
func handleSymbols(s *source, t *table.Table, abi string) {
	var entries []string
	for _, c := range t.Constants {
		symbol, number, isSymbol := c.Symbol(abi)
		kind := table.HandleKindIndex(strings.TrimPrefix(c.Type, "MPI_"))
		entry := fmt.Sprintf("\t[%d][%s] = (intptr_t)%s,", kind, number, symbol)
		if isSymbol && !slices.Contains(entries, entry) { // some have two names
			s.line("EXPORT char %s[%d];", symbol, objectSizes[c.Type])
			entries = append(entries, entry)
		}
	}
	if entries == nil {
		entries = []string{"\t{0},"} // C has no empty array
	}
	s.line("const gompi_numbered_handles gompi_handles[GOMPI_HANDLE_KINDS] = {\n%s\n};\n", strings.Join(entries, "\n"))
}

// conversion returns the expression for what a function such as Comm_c2f or Comm_f2c returns.
func conversion(f table.Function) string {
	p := f.Params[0]
	if p.IsHandle() {
		return fmt.Sprintf("gompi_handle_to_int(%d, (intptr_t)%s)", table.HandleKindIndex(p.Kind), p.Name)
	}
	return fmt.Sprintf("(%s)gompi_handle_from_int(%d, %s)", f.ReturnType(), table.HandleKindIndex(f.Returns), p.Name)
}

// openMPIAliases gives a function the other names that it has in Open MPI.
func openMPIAliases(s *source, f table.Function) {
	name := strings.ToLower(f.Name)
	if f.COnly {
		return
	}
	s.line("PROFILED(ompi_%s_f, pmpi_%[1]s_);", name) // what its module mpi_f08 calls
	isPersistentCollective := strings.HasSuffix(name, "_init") && slices.Contains([]string{"Collectives", "Topologies"}, f.Section)
	if isPersistentCollective { // an extension in Open MPI 4
		s.line("PROFILED(MPIX_%s, PMPI_%[1]s);\nPROFILED(PMPIX_%[1]s, PMPI_%[1]s);", f.Name)
		s.line("PROFILED(mpix_%s_, pmpi_%[1]s_);\nPROFILED(pmpix_%[1]s_, pmpi_%[1]s_);\nPROFILED(ompix_%[1]s_f, pmpi_%[1]s_);", name)
	}
}

// openMPISizeof writes MPI_SIZEOF, which in Open MPI is a subroutine for each type and rank.
func openMPISizeof(s *source) {
	const maxRank = 15
	for _, t := range []struct {
		name string
		size int
	}{
		{"character", 1}, {"logical", 4}, {"int8", 1}, {"int16", 2}, {"int32", 4}, {"int64", 8},
		{"real32", 4}, {"real64", 8}, {"real128", 16}, {"complex32", 8}, {"complex64", 16}, {"complex128", 32},
	} {
		scalar := "pmpi_sizeof_" + t.name + "_scalar_"
		s.line("\nEXPORT void %s(void *x, int *size, int *ierror)\n{", scalar)
		s.line("\t(void)x;\n\t*size = %d;\n\t*ierror = MPI_SUCCESS;\n}", t.size)
		s.line("PROFILED(%s, %s);", scalar[1:], scalar)
		for rank := 1; rank <= maxRank; rank++ {
			s.line("PROFILED(mpi_sizeof_%s_r%d_, %s);\nPROFILED(pmpi_sizeof_%[1]s_r%[2]d_, %[3]s);", t.name, rank, scalar)
		}
	}
}
