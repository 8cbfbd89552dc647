package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/libmpi/internal/table"
)

// takesDescriptors reports whether mpi_f08 gives f its buffers as they lie, since a copy would not outlive the call.
func takesDescriptors(f table.Function) bool {
	var hasBuffer, hasRequest bool
	for _, p := range f.Params {
		hasBuffer = hasBuffer || p.Kind == "buffer"
		hasRequest = hasRequest || p.Kind == "Request"
	}
	keepsBuffer := hasRequest || f.Section == "Windows" || strings.Contains(f.Name, "attach") || strings.Contains(f.Name, "_begin")
	return hasBuffer && (keepsBuffer || needsOnlyAddress(f))
}

func needsOnlyAddress(f table.Function) bool {
	return f.Name == "Get_address" || strings.HasSuffix(f.Name, "_end")
}

// sectionPrologue returns C that turns f's descriptors into plain arguments, with the help of front/section.c.
func sectionPrologue(f table.Function) (statements []string, language string) {
	language = "GOMPI_FORTRAN"
	for i, p := range f.Params {
		if p.Kind != "buffer" {
			continue
		}
		section := p.Name + "_section"
		if isCounted(f, i) {
			count, datatype := f.Params[i+1], f.Params[i+2]
			statements = append(statements,
				fmt.Sprintf("SECTION %s = gompi_counted_section(%s, %s, *(int *)%s);", section, p.Name, fortranArgument(count), datatype.Name),
				fmt.Sprintf("%s = &%s.count;", count.Name, section), fmt.Sprintf("%s = &%s.datatype;", datatype.Name, section))
		} else {
			statements = append(statements, fmt.Sprintf("struct gompi_section %s = gompi_section(%s);", section, p.Name))
		}
		statements = append(statements, fmt.Sprintf("%s = %s.base;", p.Name, section))
		if !needsOnlyAddress(f) {
			language = fmt.Sprintf("%s.scattered ? GOMPI_FORTRAN_SCATTERED : %s", section, language)
		}
	}
	return statements, language
}

// isCounted reports whether the two parameters after buffer i describe all of it, and nothing else.
func isCounted(f table.Function, i int) bool {
	if slices.Contains([]string{"Collectives", "Topologies"}, f.Section) && !strings.Contains(strings.ToLower(f.Name), "bcast") {
		return false
	}
	return i+2 < len(f.Params) && strings.HasSuffix(f.Params[i+1].Name, "count") && f.Params[i+2].Kind == "Datatype"
}
