//go:build e2e

package libmpi_test

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// forEachOpenMPI runs a test with the directories of each release's headers and libraries.
func forEachOpenMPI(t *testing.T, test func(t *testing.T, include, lib string)) {
	t.Helper()
	t.Run("openmpi4", func(t *testing.T) {
		t.Parallel()
		debian, _ := filepath.Glob("/usr/lib/*/openmpi/include") // the pattern is well formed
		if debian == nil {
			testcluster.Missing(t, "libopenmpi-dev is not installed")
		}
		test(t, debian[0], filepath.Join(debian[0], "../.."))
	})
	t.Run("openmpi5", func(t *testing.T) {
		t.Parallel()
		if err := peermpi.OpenMPI5().Check(); err != nil {
			testcluster.MissingFromConda(t, err.Error())
		}
		prefix := peermpi.CondaPrefix("openmpi5")
		test(t, prefix+"/include", prefix+"/lib")
	})
}

var fortranParameter = regexp.MustCompile(`parameter \((MPI_\w+)=([-\d]+)\)`)

// The library takes a Fortran constant to be C's, except that a handle is converted and a length is one less.
func TestFortransConstantsAgreeWithOpenMPIs(t *testing.T) {
	t.Parallel()
	forEachOpenMPI(t, func(t *testing.T, include, _ string) {
		front := mpiPrefix(t) + "/lib/libmpi.so.40"
		header, err := filepath.Abs("../../../build/libmpi/openmpi/mpi.h")
		if err != nil {
			t.Fatal(err)
		}
		ours, theirs := readFile(t, header), ""
		for _, part := range []string{"config", "constants", "handles", "io-constants", "io-handles"} {
			theirs += readFile(t, include+"/mpif-"+part+".h")
		}
		var checks []string
		for _, m := range fortranParameter.FindAllStringSubmatch(theirs, -1) {
			name, value := m[1], m[2]
			handle := regexp.MustCompile(`#define ` + name + ` \(\(MPI_(\w+)\)ompi_`).FindStringSubmatch(ours)
			switch {
			case handle != nil:
				kind := strings.Replace(handle[1], "Datatype", "Type", 1)
				checks = append(checks, fmt.Sprintf("CHECK(MPI_%s_c2f(%s) == %s && MPI_%[1]s_f2c(%[3]s) == %[2]s)", kind, name, value))
			case strings.HasPrefix(name, "MPI_MAX_"):
				checks = append(checks, fmt.Sprintf("CHECK(%s - 1 == %s)", name, value))
			case strings.Contains(ours, "#define "+name+" "):
				checks = append(checks, fmt.Sprintf("CHECK(%s == %s)", name, value))
			case name == "MPI_STATUS_SIZE":
				checks = append(checks, "CHECK(sizeof(MPI_Status) == 4 * "+value+")")
			}
		}
		if len(checks) < 250 {
			t.Fatalf("only %d constants are compared", len(checks))
		}
		dir := t.TempDir()
		writeFile(t, dir+"/check.c", "#include <stdio.h>\n#define CHECK(x) if (!(x)) puts(#x);\nint main(void) {\n"+strings.Join(checks, "\n")+"\n}\n")
		mustOutput(t, dir, "cc", "-include", header, "-o", "check", "check.c", front, "-Wl,-rpath,"+filepath.Dir(front))
		if failed := mustOutput(t, dir, "./check"); failed != "" {
			t.Errorf("these are false:\n%s", failed)
		}
	})
}

var (
	// publicSymbols has the names that programs import from each library that is replaced. Fortran's are gfortran's.
	publicSymbols = map[string]*regexp.Regexp{
		"libmpi.so.40":       regexp.MustCompile(`^(P?MPIX?_[A-Z][a-z]|P?MPI_T_|MPI_F(08)?_STATUS|OMPI_C_|mpi_[a-z_]*[^_]_$)`),
		"libmpi_mpifh.so.40": regexp.MustCompile(`^p?mpix?_\w*[^_]_$`),
	}
	handleSymbol = regexp.MustCompile(`(?m)^extern char (\w+)\[\]`)
)

func TestOpenMPIsFrontHasOpenMPIsSymbols(t *testing.T) {
	t.Parallel()
	forEachOpenMPI(t, func(t *testing.T, _, lib string) {
		ours, _ := symbolsOf(t, mpiPrefix(t)+"/lib/libmpi.so.40")
		handles := nameSet(handleSymbol, readFile(t, "../../../build/libmpi/openmpi/mpi.h"))
		for replaced, public := range publicSymbols {
			theirs, _ := symbolsOf(t, lib+"/"+replaced)
			for name, size := range theirs {
				ourSize, has := ours[name]
				if !has && public.MatchString(name) {
					t.Errorf("ours lacks %s of %s", name, replaced)
				}
				if handles[name] && ourSize != size {
					t.Errorf("%s has %d bytes, want %d", name, ourSize, size)
				}
			}
		}
		// These stay loaded under gompi exec, and may bind every name at once.
		for _, kept := range []string{"libmpi_usempif08.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_cxx.so.40"} {
			if _, err := os.Stat(lib + "/" + kept); err != nil && kept == "libmpi_cxx.so.40" {
				continue // Open MPI 5 has none
			}
			_, imported := symbolsOf(t, lib+"/"+kept)
			for _, name := range imported {
				if _, has := ours[name]; !has && strings.Contains(strings.ToLower(name), "mpi") {
					t.Errorf("%s imports %s", kept, name)
				}
			}
		}
	})
}

// symbolsOf returns the size of each symbol that a library defines, and the names that it imports.
func symbolsOf(t *testing.T, library string) (defined map[string]uint64, imported []string) {
	t.Helper()
	file, err := elf.Open(library)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	defined = map[string]uint64{}
	for _, s := range symbols {
		if s.Section == elf.SHN_UNDEF {
			imported = append(imported, s.Name)
		} else {
			defined[s.Name] = s.Size
		}
	}
	return defined, imported
}

func TestOpenMPIsOwnBindingsRunOnTheLibrary(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"openmpi/classes.cc", "openmpi/f08.f90", "openmpi/old.f90"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			wantPassed(t, testcluster.Borrow(t).Run(t, launch("gompi run -n 3", openMPIABI().command(t, source))...), "3")
		})
	}
	t.Run("openmpi5/f08.f90", func(t *testing.T) {
		t.Parallel()
		program := testcluster.CProgram(t, peermpi.OpenMPI5(), "testdata/openmpi/f08.f90")
		wantPassed(t, testcluster.Borrow(t).Run(t, launch("gompi run -n 3 gompi exec", []string{program})...), "3")
	})
}

// The server must take such a rank for gompi's own, although its library has Open MPI's name.
func TestAStallUnderAScriptNamesItsLine(t *testing.T) {
	t.Parallel()
	args := launch("srun --mpi=gompi -N2 -n2 gompi exec env", openMPIABI().command(t, "faults.c", "deadlock")[2:])
	r := testcluster.Borrow(t).Do(t, testcluster.Cmd{Args: args, Env: []string{"GOMPI_STALL_ABORT=2s"}})
	if r.Code == 0 || !strings.Contains(r.Stderr, "rank 0 on n1: waiting in MPI_Recv on world from rank 1, tag 5, "+at(t, "deadlock")) {
		t.Error(r)
	}
}
