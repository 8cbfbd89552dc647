package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A builder compiles the suite's programs with one MPI's wrappers, each when it is first wanted.
type builder struct {
	suite      string
	c, fortran string // the wrappers
	out        string // holds a directory for each product
	products   sync.Map
}

// A kind of program has its language and its helpers. The suite's makefiles name it by what they include.
type kind struct {
	extension string
	helpers   []string // patterns
}

var kinds = map[string]kind{
	"single":  {".c", []string{"util/mtest.c", "util/mtest_common.c", "util/mtest_single.c", "util/dtypes.c", "dtpools/src/*.c"}},
	"threads": {".c", []string{"util/mtest.c", "util/mtest_common.c", "util/mtest_thread.c", "dtpools/src/*.c"}},
	"f77":     {".f", []string{"util/mtest_f77.f", "util/mtest.c", "util/mtest_common.c", "util/mtest_single.c"}},
	"f90":     {".f90", []string{"util/mtest_f90.f90", "util/mtest.c", "util/mtest_common.c", "util/mtest_single.c"}},
	"f08":     {".f90", []string{"util/mtest_f08.f90", "util/mtest.c", "util/mtest_common.c", "util/mtest_single.c"}},
}

var (
	includedKind = regexp.MustCompile(`(?m)^include .*/Makefile_(\w+)\.mtest`)
	// automakeOnly are the lines that make itself cannot read.
	automakeOnly = regexp.MustCompile(`(?m)^(if |endif|include |##).*\n`)
)

// program returns the path of a program such as pt2pt/bsend1.
func (b *builder) program(program string) (string, error) {
	dir, name := filepath.Join(b.suite, path.Dir(program)), path.Base(program)
	text, err := os.ReadFile(filepath.Join(dir, "Makefile.am"))
	if err != nil {
		return "", err
	}
	makefile := strings.ReplaceAll(automakeOnly.ReplaceAllString(string(text), ""), "\\\n", " ")
	included := includedKind.FindStringSubmatch(string(text))
	if included == nil {
		return "", fmt.Errorf("%s/Makefile.am names no kind of program", dir)
	}
	k := kinds[included[1]]
	sources := variable(makefile, name+"_SOURCES")
	if len(sources) == 0 {
		sources = []string{name + k.extension}
	}
	args := append(b.compiler(k.extension), "-I"+dir, "-I"+dir+"/../attr")
	if included[1] == "threads" {
		args = append(args, "-DMTEST_USE_THREAD")
	}
	args = append(args, variable(makefile, name+"_CPPFLAGS")...)
	for _, source := range sources {
		if err := generate(dir, makefile, source); err != nil {
			return "", err
		}
		if path.Ext(source) != ".h" {
			args = append(args, filepath.Join(dir, source))
		}
	}
	if filepath.Base(dir) == "spawn" {
		flags, err := b.alwaysSpawning()
		if err != nil {
			return "", err
		}
		args = append(args, flags...)
	}
	helpers, err := b.library(k)
	if err != nil {
		return "", err
	}
	return b.product(name, append(args, helpers, "-lm", "-o", name))
}

// alwaysSpawning returns linker arguments that keep a test of spawning from passing without a spawn. It would do so
// if MPI_UNIVERSE_SIZE were the world's size, as it is under srun, and where the ranks fill the slots.
func (b *builder) alwaysSpawning() ([]string, error) {
	const source = `int __wrap_MTestSpawnPossible(int *possible) { *possible = 1; return 0; }
void __wrap_mtestspawnpossible_(int *possible, int *errors) { *possible = 1; }`
	object, err := b.product("spawning.o", []string{"sh", "-c", `printf '%s\n' "$0" | cc -c -o spawning.o -x c -`, source})
	return []string{object, "-Wl,--wrap=MTestSpawnPossible,--wrap=mtestspawnpossible_"}, err
}

// variable returns the words of a makefile's variable, without those that need expanding.
func variable(makefile, name string) []string {
	var words []string
	for _, m := range regexp.MustCompile(`(?m)^(?:nodist_)?`+regexp.QuoteMeta(name)+`\s*\+?=([^#\n]*)`).FindAllStringSubmatch(makefile, -1) {
		words = append(words, strings.Fields(m[1])...)
	}
	return slices.DeleteFunc(words, func(word string) bool { return strings.ContainsAny(word, "$@") })
}

// generating lets one rule run at a time, since each may write many sources.
var generating sync.Mutex

// generate makes a source that the suite has only a rule for.
func generate(dir, makefile, source string) error {
	generating.Lock()
	defer generating.Unlock()
	if exists(filepath.Join(dir, source)) {
		return nil
	}
	if err := os.WriteFile(filepath.Join(dir, "Makefile"), []byte(makefile), 0o644); err != nil {
		return err
	}
	_, err := tool(dir, "make", "srcdir=.", "top_srcdir=../..", "top_builddir=../..", source)
	return err
}

func (b *builder) compiler(extension string) []string {
	args := []string{b.c}
	if extension != ".c" {
		args = []string{b.fortran, "-fallow-argument-mismatch", "-fcray-pointer"}
	}
	// The last -O wins, and MPICH's wrappers bring their own.
	args = append(args, "-O0", "-g1", "-w", "-pthread")
	for _, dir := range []string{"include", "dtpools", "dtpools/include"} {
		args = append(args, "-I"+filepath.Join(b.suite, dir))
	}
	return args
}

// library returns an archive of a kind's helpers.
func (b *builder) library(k kind) (string, error) {
	args := []string{"ar", "rcs", "helpers.a"}
	for _, pattern := range k.helpers {
		sources, err := filepath.Glob(filepath.Join(b.suite, pattern))
		if err != nil {
			return "", err
		}
		for _, source := range sources {
			name := filepath.Base(source) + ".o"
			object, err := b.product(name, append(b.compiler(path.Ext(source)), "-c", source, "-o", name))
			if err != nil {
				return "", err
			}
			args = append(args, object)
		}
	}
	return b.product("helpers.a", args)
}

// product returns the file of that name which a command writes. A later run finds it by the command's words.
func (b *builder) product(name string, command []string) (string, error) {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", command))
	dir := filepath.Join(b.out, fmt.Sprintf("%s-%x", name, digest[:6]))
	once, _ := b.products.LoadOrStore(dir, sync.OnceValue(func() error {
		return fillOnce(dir, func(work string) error {
			_, err := tool(work, command...)
			return err
		})
	}))
	return filepath.Join(dir, name), once.(func() error)()
}
