package substitute

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// examine returns the libraries that the program needs, or why the loader would not replace them. A script needs none.
func examine(program string, library elf.FileHeader) (map[string]bool, error) {
	info, err := os.Stat(program)
	if err != nil {
		return nil, err
	}
	file, err := elf.Open(program)
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return nil, err
	}
	if err != nil {
		return nil, nil //nolint:nilerr // what is not ELF is a script
	}
	defer file.Close()
	loader, err := interpreter(file)
	if err != nil {
		return nil, err
	}
	_, noCapabilities := unix.Getxattr(program, "security.capability", nil)
	switch {
	case file.Machine != library.Machine || file.Class != library.Class:
		return nil, fmt.Errorf("it is built for %v, and gompi's MPI library for %v", file.Machine, library.Machine)
	case loader == "":
		return nil, errors.New("it is linked statically, so its MPI cannot be replaced; rebuild it with gompi's mpicc, or run it without gompi exec")
	case !isGlibcLoader(filepath.Base(loader)):
		return nil, fmt.Errorf("its loader is %s, and gompi's MPI library needs glibc's; rebuild it with gompi's mpicc, or run it without gompi exec", loader)
	case info.Mode()&(os.ModeSetuid|os.ModeSetgid) != 0 || noCapabilities == nil:
		return nil, errors.New("it is setuid or setgid, or has capabilities, so the loader would keep its own MPI; run a plain copy of it")
	}
	return neededLibraries(program, file)
}

// interpreter returns the path of the program's loader, or "" if it has none.
func interpreter(file *elf.File) (string, error) {
	index := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if index < 0 {
		return "", nil
	}
	path, err := io.ReadAll(file.Progs[index].Open())
	return unix.ByteSliceToString(path), err
}

func isGlibcLoader(name string) bool {
	return strings.HasPrefix(name, "ld-linux") || strings.HasPrefix(name, "ld64.so")
}

// runtimes are the libraries of C and of the compilers, none of which needs an MPI.
var runtimes = []string{"libc", "libm", "libmvec", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++", "libgfortran", "libquadmath", "libgomp"}

// neededLibraries returns the name of each library that the program loads at its start, and whether it will be found.
// Asking the loader takes a process, so that is done only if one of those that the program names may need others.
func neededLibraries(program string, file *elf.File) (map[string]bool, error) {
	names, err := file.ImportedLibraries()
	if err != nil || len(names) == 0 { // it may have been stripped of its sections
		return askLoader(program)
	}
	needed := map[string]bool{}
	for _, name := range names {
		stem, _, _ := strings.Cut(name, ".so")
		if !slices.Contains(runtimes, stem) && !isGlibcLoader(name) && !slices.Contains(slices.Concat(fronts...), name) {
			return askLoader(program)
		}
		needed[name] = true
	}
	return needed, nil
}

// askLoader has glibc's loader list the libraries, which runs none of the program. ldd does the same, but starts bash first.
func askLoader(program string) (map[string]bool, error) {
	trace := exec.Command(program)
	trace.Env = append(os.Environ(), "LD_TRACE_LOADED_OBJECTS=1", "LD_PRELOAD=", "LD_AUDIT=") // or an outer gompi exec would answer for it
	out, err := trace.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("the loader cannot list its libraries: %w: %s", err, strings.Join(strings.Fields(string(out)), " "))
	}
	found := map[string]bool{}
	for line := range strings.Lines(string(out)) {
		name, place, _ := strings.Cut(strings.TrimSpace(line), " ")
		found[filepath.Base(name)] = place != "=> not found"
	}
	return found, nil
}

// usesMPI reports whether the program itself has or calls a function that starts MPI.
func usesMPI(program string) bool {
	file, err := elf.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	own, _ := file.Symbols() // a stripped program has none
	dynamic, _ := file.DynamicSymbols()
	return slices.ContainsFunc(slices.Concat(own, dynamic), func(s elf.Symbol) bool {
		return slices.Contains([]string{"MPI_Init", "MPI_Init_thread", "mpi_init_", "mpi_init_thread_"}, s.Name)
	})
}
