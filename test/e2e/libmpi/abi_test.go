//go:build e2e

package libmpi_test

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

var (
	constantName = regexp.MustCompile(`\bMPI_[A-Z0-9_]+\b`)
	ourConstant  = regexp.MustCompile(`(?m)^#define (MPI_\w+)`)
	prototype    = regexp.MustCompile(`(?m)^\w+ (P?MPI_\w+)\(.*;$`)
	callbackType = regexp.MustCompile(`(?m)^typedef \w+ (MPI_\w+)\(.*;$`)
	declaredName = regexp.MustCompile(`\b(P?MPI_[A-Z]\w*[a-z]\w*)\(`)
	typeName     = regexp.MustCompile(`\bMPI_[A-Z]\w*[a-z]\w*`)
)

// onlyOpenMPIs matches its extensions and removed names, and what ours has as symbols or fields.
const onlyOpenMPIs = `^MPI_(ERROR|SOURCE|TAG|.*_FN|F(08)?_STATUS.*_IGNORE|COMBINER_.*_INTEGER|CXX_COMPLEX|` +
	`FT|ERR_REVOKED|ERR_PROC_FAILED.*|ATTR_PREDEFINED_KEY_MAX|INFO_KEY_SESSION_PSET_SIZE)$`

func nameSet(pattern *regexp.Regexp, text string) map[string]bool {
	names := map[string]bool{}
	for _, m := range pattern.FindAllStringSubmatch(text, -1) {
		names[m[len(m)-1]] = true
	}
	return names
}

// TestHeadersAgreeWithTheRealOnes compares each generated mpi.h with the real ones.
func TestHeadersAgreeWithTheRealOnes(t *testing.T) {
	t.Parallel()
	conda := peermpi.CondaPrefix("mpich5") + "/include/"
	debian, _ := filepath.Glob("/usr/include/*/mpich/mpi.h") // the pattern is well formed
	debianOpenMPI, _ := filepath.Glob("/usr/lib/*/openmpi/include/mpi.h")
	for _, test := range []struct {
		name, abi, header string
		complete          bool   // it is new enough to have all that ours has
		skipped           string // the names of ours that it lacks, or that changed within the ABI
		extra             string // the names of its own that ours need not have
	}{
		{"standard", "standard", conda + "mpi_abi.h", true, `_c2f|_f2c|_f082|_f2f08`, `^MPI_(H_ABI|ERROR|SOURCE|TAG)$`},
		{"mpich5", "mpich", conda + "mpi.h", true, `_(c2f|f2c|FLOAT16_T)$`, // it calls the last MPIX_C_FLOAT16
			`^MPI_(.*_T|.*INCLUDED|ERROR|SOURCE|TAG|FILE_DEFINED|AINT_FMT_.*|COMBINER_.*_INTEGER|T_.*_INVALID|F(08)?_STATUS.*_IGNORE|.*DUP_FN|UNWEIGHTED|WEIGHTS_EMPTY|T_PVAR_ALL_HANDLES)$`},
		{"mpich4", "mpich", strings.Join(debian, ""), false, `^MPI_((SUB)?VERSION|INTEGER16|DISPLACEMENT_CURRENT)$`, `.`},
		{"openmpi5", "openmpi", peermpi.CondaPrefix("openmpi5") + "/include/mpi.h", false, `^MPI_(LB|UB|DISPLACEMENT_CURRENT)$`, onlyOpenMPIs},
		{"openmpi4", "openmpi", strings.Join(debianOpenMPI, ""), false, `^MPI_(LB|UB|DISPLACEMENT_CURRENT)$`, onlyOpenMPIs},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat(test.header); err != nil && strings.HasPrefix(test.header, peermpi.CondaPrefix("")) {
				t.Skip(err) // conda-forge's builds are tested only where micromamba exists
			} else if err != nil {
				testcluster.Missing(t, "the headers of "+test.name+" are not installed")
			}
			mpiPrefix(t) // builds ours
			ourHeader, err := filepath.Abs("../../../build/libmpi/" + test.abi + "/mpi.h")
			if err != nil {
				t.Fatal(err)
			}
			dir, ours := t.TempDir(), readFile(t, ourHeader)
			theirs := mustOutput(t, dir, "cc", "-E", "-P", "-dD", "-I"+filepath.Dir(test.header), test.header)
			ourNames := nameSet(ourConstant, ours)
			theirNames := nameSet(constantName, theirs)
			for name := range nameSet(declaredName, theirs) {
				theirNames[name] = true
			}
			for name := range nameSet(prototype, ours) {
				ourNames[name] = true
			}

			skipped, extra := regexp.MustCompile(test.skipped), regexp.MustCompile(test.extra)
			var constants []string
			for name := range ourNames {
				switch {
				case skipped.MatchString(name):
				case !theirNames[name] && test.complete:
					t.Errorf("only ours has %s", name)
				case theirNames[name] && name == strings.ToUpper(name):
					constants = append(constants, name)
				}
			}
			for name := range theirNames {
				if !ourNames[name] && !extra.MatchString(name) && !strings.Contains(ours, " "+name+"(") {
					t.Errorf("ours lacks %s", name)
				}
			}
			if len(constants) < 280 {
				t.Fatalf("only %d constants are compared", len(constants))
			}
			slices.Sort(constants)
			types := slices.DeleteFunc(strings.Fields(typeNames), func(name string) bool { return !test.complete && !strings.Contains(theirs, "MPI_"+name) })
			if diff := cmp.Diff(measure(t, dir, test.header, constants, types), measure(t, dir, ourHeader, constants, types)); diff != "" {
				t.Errorf("theirs (-) and ours (+) differ:\n%s", diff)
			}
			redeclare(t, dir, test.header, theirs, ours)
		})
	}
}

const typeNames = `Aint Count Offset Status Comm Datatype Errhandler File Group Info Message Op Request Session Win
	T_enum T_cvar_handle T_pvar_handle T_pvar_session T_event_instance T_event_registration T_cb_safety T_source_order`

// measure returns the value and size of each constant, and the layout of each type, as a compiler sees them.
// The value of an address is its symbol's name.
func measure(t *testing.T, dir, header string, constants, types []string) []string {
	t.Helper()
	text := fmt.Sprintf("#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <stddef.h>\n#include <stdio.h>\n#include %q\n", header)
	text += `static void show(const char *name, long value) {
		Dl_info at;
		if (dladdr((void *)value, &at)) printf("%s = &%s\n", name, at.dli_sname); else printf("%s = %ld\n", name, value);
	}
	#define SHOW(x) show(#x, (long)(x));
	int main(void) {`
	for _, name := range constants {
		text += fmt.Sprintf("SHOW(%s) SHOW(sizeof(%[1]s))\n", name)
	}
	for _, name := range types {
		text += fmt.Sprintf("SHOW(sizeof(MPI_%s)) SHOW(_Alignof(MPI_%[1]s))\n", name)
	}
	for _, field := range []string{"SOURCE", "TAG", "ERROR"} {
		text += fmt.Sprintf("SHOW(offsetof(MPI_Status, MPI_%s))\n", field)
	}
	lib := mpiPrefix(t) + "/lib" // for Open MPI's symbols
	writeFile(t, dir+"/measure.c", text+"}\n")
	mustOutput(t, dir, "cc", "-I"+filepath.Dir(header), "-o", "measure", "measure.c", lib+"/libmpi.so.40", "-Wl,-rpath,"+lib, "-ldl")
	return strings.Split(mustOutput(t, dir, "./measure"), "\n")
}

// redeclare repeats our prototypes and callback types after their header. The compiler refuses any that differs.
func redeclare(t *testing.T, dir, header, theirs, ours string) {
	t.Helper()
	known := nameSet(typeName, theirs)
	text, count := fmt.Sprintf("#include %q\n", header), 0
	for _, m := range slices.Concat(prototype.FindAllStringSubmatch(ours, -1), callbackType.FindAllStringSubmatch(ours, -1)) {
		lacksConst := strings.HasSuffix(m[1], "_Pready_list") && strings.Contains(theirs, "MPI_Pready_list(int length, int ") // MPICH 4.0
		if known[strings.TrimPrefix(m[1], "P")] && !lacksConst {
			text += fmt.Sprintf("#undef %s\n%s\n", m[1], m[0])
			count++
		}
	}
	if count < 800 {
		t.Fatalf("only %d declarations are compared", count)
	}
	writeFile(t, dir+"/redeclare.c", text)
	mustOutput(t, dir, "cc", "-I"+filepath.Dir(header), "-fsyntax-only", "redeclare.c")
}

// MPICH's Fortran and C++ libraries stay loaded under gompi exec, and may bind every name at once.
func TestMPICHsFrontHasAllThatMPICHsOtherLibrariesImport(t *testing.T) {
	t.Parallel()
	libraries, _ := filepath.Glob("/usr/lib/*/libmpich[fc][ox][rx]*.so.12") // the patterns are well formed
	if len(libraries) != 2 {
		testcluster.Missing(t, "libmpich-dev is not installed")
	}
	conda, _ := filepath.Glob(peermpi.CondaPrefix("mpich5") + "/lib/libmpi[fc]*.so.12")
	exported := mpiSymbols(t, mpiPrefix(t)+"/lib/libmpi.so.12", true)
	for _, library := range append(libraries, conda...) {
		for _, name := range mpiSymbols(t, library, false) {
			if !slices.Contains(exported, name) {
				t.Errorf("%s imports %s", library, name)
			}
		}
	}
}

func mpiSymbols(t *testing.T, library string, defined bool) (names []string) {
	t.Helper()
	file, err := elf.Open(library)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	for _, s := range symbols {
		if (s.Section != elf.SHN_UNDEF) == defined && strings.HasPrefix(strings.TrimPrefix(s.Name, "P"), "MPI") {
			names = append(names, s.Name)
		}
	}
	if len(names) == 0 {
		t.Fatalf("%s has no such symbols: %v", library, err)
	}
	return names
}
