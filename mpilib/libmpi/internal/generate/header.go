package main

import (
	"embed"

	"github.com/gompi-hpc/gompi/mpilib/libmpi/internal/table"
)

// types holds the part of mpi.h that is written by hand: each ABI's types, and those that all share.
//
//go:embed types
var types embed.FS

// header returns an ABI's mpi.h. It is C89, and C++.
func header(t *table.Table, abi string) (*source, error) {
	s := new(source)
	s.line("/* %s */", notice)
	s.line("#ifndef GOMPI_MPI_H\n#define GOMPI_MPI_H\n\n#include <stdint.h>\n")
	s.line("#ifdef __cplusplus\nextern \"C\" {\n#endif\n")
	for _, name := range []string{abi, "shared"} {
		text, err := types.ReadFile("types/" + name + ".h")
		if err != nil {
			return nil, err
		}
		s.line("%s", text)
	}
	for _, c := range t.Constants {
		value, ok := c.Values[abi]
		if symbol, _, isSymbol := c.Symbol(abi); isSymbol {
			s.line("extern char %s[];\n#define %s ((%s)%[1]s)", symbol, c.Name, c.Type)
		} else if ok && c.Type == "int" { // with no cast, so that #if can use it
			s.line("#define %s %s", c.Name, parenthesized(value))
		} else if ok {
			s.line("#define %s ((%s)%s)", c.Name, c.Type, value)
		}
	}
	for _, prefix := range []string{"MPI_", "PMPI_"} {
		s.line("")
		for _, f := range t.Functions {
			if f.In(abi) {
				s.line("%s;", f.Prototype(prefix))
			}
		}
	}
	s.line("\n#ifdef __cplusplus\n}\n#endif\n\n#endif")
	return s, nil
}

// parenthesized leaves a plain number as it is, since build systems read MPI_VERSION with a pattern.
func parenthesized(value string) string {
	if value[0] == '-' {
		return "(" + value + ")"
	}
	return value
}
