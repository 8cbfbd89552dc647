// Package substitute runs a program that was built for another MPI on gompi's library.
//
// [Exec] finds out which libraries the program needs. If a front has such a name it is
// preloaded, and the loader looks for no other, whatever the program's RPATH. Any other program, such as
// a script, env or Python, starts or opens what has the MPI later. It gets the library of
// mpilib/libmpi/exec in LD_AUDIT, which turns the loader to the fronts in all its descendants.
//
// A program that the loader cannot change is refused. One that is started later cannot be seen from
// here, so the environment also has settings with which Open MPI and MPICH refuse to start.
//
// The process becomes the program, so nothing watches that.
package substitute

import (
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
)

// fronts lists, for each ABI, the names under which programs need its library.
var fronts = [][]string{
	{"libmpi_abi.so.1"},
	{"libmpi.so.12", "libmpich.so.12"},
	{"libmpi.so.40", "libmpi_mpifh.so.40"},
}

const (
	redirector = "libgompi_redirect.so"
	// notReplaced is no valid value of any setting, and shows in the message of the MPI that refuses it.
	notReplaced = "gompi_exec_could_not_replace_this_MPI"
)

// loaderSettings keep the preloading and the auditor from stopping programs that start without them.
var loaderSettings = map[string]string{
	// With an auditor, the thread variables of libraries such as jemalloc must fit in this spare room.
	"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=4096",
	// The sanitizer refuses to follow another library, although a front passes on the calls that it wraps.
	"ASAN_OPTIONS": "verify_asan_link_order=0",
}

// environment returns the variables that the program must get, to run on the library in libDir.
func environment(program, libDir string) (map[string]string, error) {
	library, err := checkInstalled(libDir)
	if err != nil {
		return nil, err
	}
	needed, err := examine(program, library)
	if err != nil {
		return nil, err
	}
	front, err := chooseFront(needed)
	if err != nil {
		return nil, err
	}
	if front == nil && usesMPI(program) {
		return nil, fmt.Errorf("it needs none of %s, so its MPI is of another kind or is linked statically; rebuild it with gompi's mpicc, or run it without gompi exec",
			strings.Join(slices.Concat(fronts...), ", "))
	}

	// Scripts often set the better known ones, such as OMPI_MCA_pml.
	variables := map[string]string{"OMPI_MCA_op": notReplaced, "MPIR_CVAR_BARRIER_INTRA_ALGORITHM": notReplaced}
	for name, setting := range loaderSettings {
		variables[name] = prefixed(name, setting)
	}
	audit := extended("LD_AUDIT", libDir, redirector)
	variables[execargs.SubstitutionVariable] = forSpawned(variables, audit)
	if front != nil {
		variables["LD_PRELOAD"] = extended("LD_PRELOAD", libDir, front...)
	}
	// Before glibc 2.35 an auditor slows every call between libraries, so it is there only when needed.
	lacksOne := slices.Contains(slices.Collect(maps.Values(needed)), false)
	if front == nil || lacksOne {
		variables["LD_AUDIT"] = audit
	}
	return variables, nil
}

// forSpawned lists the variables of a program that this one spawns, which is as unknown as one that a script starts.
func forSpawned(settings map[string]string, audit string) string {
	list := "LD_AUDIT=" + audit
	for name, value := range settings {
		list += "\n" + name + "=" + value
	}
	return list
}

// extended returns the loader's list with the files at its end, so that a profiling tool comes first and wraps MPI's functions.
func extended(variable, dir string, names ...string) string {
	list := os.Getenv(variable)
	for _, name := range names {
		path := filepath.Join(dir, name)
		if !strings.Contains(list, path) {
			list += ":" + path
		}
	}
	return strings.TrimPrefix(list, ":")
}

// prefixed returns a variable's list with a setting at its start, where one of the user's overrides it.
func prefixed(variable, setting string) string {
	list := os.Getenv(variable)
	if strings.Contains(list, setting) {
		return list
	}
	return strings.TrimSuffix(setting+":"+list, ":")
}

// checkInstalled returns what the library is built for. The loader would only warn of a file that is not there.
func checkInstalled(libDir string) (elf.FileHeader, error) {
	if strings.ContainsAny(libDir, " :") {
		return elf.FileHeader{}, fmt.Errorf("LD_PRELOAD cannot name %q, which has a space or a colon; install gompi elsewhere", libDir)
	}
	library, err := elf.Open(filepath.Join(libDir, redirector))
	if err != nil {
		return elf.FileHeader{}, fmt.Errorf("gompi's MPI library is not installed: %w; install the package gompi-libmpi, or run make install-libmpi", err)
	}
	defer library.Close()
	for _, name := range slices.Concat(fronts...) {
		if _, err := os.Stat(filepath.Join(libDir, name)); err != nil {
			return elf.FileHeader{}, fmt.Errorf("gompi's MPI library is incomplete: %w; run make install-libmpi", err)
		}
	}
	return library.FileHeader, nil
}

// chooseFront returns the names of the front that the program needs, or nil.
func chooseFront(needed map[string]bool) ([]string, error) {
	isNeeded := func(name string) bool {
		_, listed := needed[name]
		return listed
	}
	var chosen []string
	for _, names := range fronts {
		if !slices.ContainsFunc(names, isNeeded) {
			continue
		}
		if chosen != nil {
			return nil, fmt.Errorf("it needs both %s and %s, which cannot share a process; rebuild it for one", chosen[0], names[0])
		}
		chosen = names
	}
	return chosen, nil
}
