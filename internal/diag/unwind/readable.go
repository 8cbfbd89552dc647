package unwind

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// Readable turns a symbol into what a person would write: C++ without parameters, a Fortran module's procedure as
// module::procedure, and a copy or part that the compiler made as the function that it came from.
func Readable(symbol string) (name string) {
	name = symbol
	if len(symbol) > maxNameBytes {
		return name
	}
	defer ignorePanic()
	base, suffix, _ := strings.Cut(symbol, ".")
	kind, _, _ := strings.Cut(suffix, ".")
	if base == "" || !compilerSuffix(kind) {
		return name
	}
	name = sourceName(base)
	if strings.Contains(suffix, "_omp_fn") || strings.Contains(suffix, "omp_outlined") {
		return name + " (OpenMP region)"
	}
	return name
}

// compilerSuffix reports whether a compiler added the word after a name's first dot. In Go it is part of the name.
func compilerSuffix(word string) bool {
	switch word {
	case "constprop", "isra", "part", "cold", "lto_priv", "localalias", "llvm", "specialized", "_omp_fn", "omp_outlined":
		return true
	}
	return strings.Trim(word, "0123456789") == "" // a nested function
}

func sourceName(symbol string) string {
	const maxLengthLog2 = 9
	if symbol == "MAIN__" {
		return "main program"
	}
	module, procedure, found := strings.Cut(symbol, "_MOD_")
	if found && strings.HasPrefix(module, "__") {
		return module[2:] + "::" + procedure
	}
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoABITags, demangle.MaxLength(maxLengthLog2))
}
