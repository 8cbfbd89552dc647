package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gompi-hpc/gompi/internal/job/textfile"
	"github.com/gompi-hpc/gompi/launch"
)

// maxProgramLine is the most bytes in a line of a programFile.
const maxProgramLine = 1 << 20

// A programFile is Open MPI's app file or MPICH's config file: each line is one part of "a : b".
type programFile struct {
	path  string
	isApp bool
}

func (f *jobFlags) declareProgramFile(flags *pflag.FlagSet) {
	flags.Func("app", "read the programs from `FILE`, one a line with its options", f.setProgramFile(true))
	flags.Func("configfile", "the same from `FILE`, where -x applies to the whole job", f.setProgramFile(false))
}

func (f *jobFlags) setProgramFile(isApp bool) func(string) error {
	return func(path string) error {
		switch {
		case path == "":
			return errEmptyName
		case f.file.path != "" || len(f.job.Programs) > 0:
			return errors.New("a job has one such file, named on the command line in place of its programs")
		}
		f.file = programFile{path, isApp}
		return nil
	}
}

func (f *jobFlags) openProgramFile(flags *pflag.FlagSet) error {
	file, err := os.Open(f.file.path)
	if err != nil {
		return fmt.Errorf("cannot read the programs: %w", err)
	}
	defer file.Close()
	return f.readProgramFile(flags, file)
}

// readProgramFile takes the options that were on the command line as the defaults of every program.
func (f *jobFlags) readProgramFile(flags *pflag.FlagSet, r io.Reader) error {
	defaults := f.program
	f.job.Env = append(f.job.Env, f.part.exported...)
	if f.part.passed.given {
		f.passed = f.part.passed
	}
	f.program, f.part = launch.Program{}, part{}
	var words []string
	err := textfile.EachLine(f.file.path, r, maxProgramLine, func(line string) error {
		more, err := f.file.split(line)
		words = append(words, more...)
		switch {
		case err != nil || len(more) == 0:
			return err
		case words[len(words)-1] == `\`:
			words = words[:len(words)-1]
			return nil
		}
		err = f.readProgramLine(flags, words)
		words = nil
		return err
	})
	switch {
	case err != nil:
		return err
	case len(words) > 0:
		return fmt.Errorf(`%s ends with \`, f.file.path)
	case len(f.job.Programs) > 0 && f.hasProgramOptions():
		return fmt.Errorf("%s ends with the options of a program that is missing", f.file.path)
	}
	for i := range f.job.Programs {
		fillIn(&f.job.Programs[i], defaults)
	}
	fillIn(&f.program, defaults)
	return nil
}

func (f *jobFlags) hasProgramOptions() bool {
	return !reflect.ValueOf(f.program).IsZero() || !reflect.ValueOf(f.part).IsZero()
}

// readProgramLine leaves the options of a line without a program to the next one.
func (f *jobFlags) readProgramLine(flags *pflag.FlagSet, words []string) error {
	if words[len(words)-1] == ":" {
		words = words[:len(words)-1]
	}
	rest, literal, err := parseOptions(flags, words)
	if err != nil || len(rest) == 0 {
		return err
	}
	return f.readPrograms(flags, rest, literal)
}

// split divides a line at white space, up to any comment. As under the peers, quotes are ordinary characters.
func (p programFile) split(line string) ([]string, error) {
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	for i, word := range words {
		first := word[:1]
		switch {
		case first == "#", p.isApp && strings.HasPrefix(word, "//"):
			return words[:i], nil
		case (first == `"` || first == "'") && strings.Count(word, first)%2 == 1:
			return nil, fmt.Errorf("the quote in %.40s joins no words in this file, as under mpirun; put the command in a script", word)
		}
	}
	return words, nil
}

func fillIn(p *launch.Program, defaults launch.Program) {
	p.Count = cmp.Or(p.Count, defaults.Count)
	p.Dir = cmp.Or(p.Dir, defaults.Dir)
	p.Env = slices.Concat(defaults.Env, p.Env)
	if p.Hosts.File == "" {
		p.Hosts = launch.Hosts{List: cmp.Or(p.Hosts.List, defaults.Hosts.List), File: defaults.Hosts.File}
	}
}
