package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
)

// declareEnvironment declares the options that choose the ranks' variables.
func (f *jobFlags) declareEnvironment(flags *pflag.FlagSet) {
	flags.FuncP("export", "x", "set `NAME=VALUE` in every rank; NAME alone passes on a variable that describes this host", addVariable(&f.part.exported))
	declareHidden(flags, "genv", addVariable(&f.job.Env))
	flags.Func("env", "set `NAME=VALUE` in the ranks of this program only", addVariable(&f.program.Env))
	flags.Func("mca", "set a parameter of Open MPI's library, given as `NAME VALUE`", f.setParameter("OMPI_MCA_"))
	alias(flags, "mca", "gmca", "omca", "gomca")
	declareHidden(flags, "pmixmca", f.setParameter("PMIX_MCA_"))
	alias(flags, "pmixmca", "gpmixmca")
	takePair(flags, "genv", "env", "mca", "pmixmca")

	flags.Func("genvlist", "pass on only the variables in `LIST`, such as A,B; -genvnone passes none", f.passed.setList)
	declareSwitch(flags, "genvnone", f.passed.setNone)
	declareSwitch(flags, "genvall", f.passed.setAll)
	declareHidden(flags, "envlist", f.part.passed.setList)
	declareSwitch(flags, "envnone", f.part.passed.setNone)
	declareSwitch(flags, "envall", f.part.passed.setAll)

	declareHidden(flags, "prefix", f.setPrefix)
	declareSwitch(flags, "verbose", func() error { return addVariable(&f.job.Env)("GOMPI_DEBUG=debug") })
	alias(flags, "verbose", "v")
}

func addVariable(env *[]string) func(string) error {
	return func(text string) error {
		name, _, hasValue := strings.Cut(text, "=")
		if name == "" {
			return errors.New("want NAME or NAME=VALUE")
		}
		if !hasValue {
			value, isSet := os.LookupEnv(name)
			if !isSet {
				fmt.Fprintf(os.Stderr, "gompi: %s is not set, so it is not passed on\n", name)
				return nil
			}
			text += "=" + value
		}
		*env = append(*env, text)
		return nil
	}
}

// A selection says which of the user's variables are passed on.
type selection struct {
	given, restricted bool
	variables         []string // NAME=VALUE
}

func (s *selection) setAll() error {
	*s = selection{given: true}
	return nil
}

func (s *selection) setNone() error {
	*s = selection{given: true, restricted: true}
	return nil
}

func (s *selection) setList(list string) error {
	s.given, s.restricted = true, true
	for name := range strings.SplitSeq(list, ",") {
		if name == "" || strings.Contains(name, "=") {
			return errors.New("want names with commas between them")
		}
		if value, isSet := os.LookupEnv(name); isSet {
			s.variables = append(s.variables, name+"="+value)
		}
	}
	return nil
}

// finishEnvironment gives each program its variables. Later entries win: first come those passed
// on, then the job's, and last the program's own, so that "-x A=1 a : -x A=2 b" gives each its value.
func (f *jobFlags) finishEnvironment() {
	if !f.file.isApp { // there, as under mpirun, -x is for one line
		for _, part := range f.parts {
			f.job.Env = append(f.job.Env, part.exported...)
		}
	}
	for i, part := range f.parts {
		program, passed := &f.job.Programs[i], part.passed
		if !passed.given {
			passed = f.passed
		}
		if slices.ContainsFunc(part.exported, f.differsInJob) {
			program.Env = slices.Concat(part.exported, program.Env)
		}
		program.Restricted, program.Passed = passed.restricted, passed.variables
	}
}

func (f *jobFlags) differsInJob(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	inJob, isSet := execargs.LookupEnv(f.job.Env, name)
	return !isSet || inJob != value
}

func (f *jobFlags) setParameter(prefix string) func(string) error {
	return func(text string) error {
		name, value, hasValue := strings.Cut(text, "=")
		if name == "" || !hasValue {
			return errors.New("want NAME VALUE")
		}
		if advice := parameterAdvice(name, value); advice != "" {
			return fmt.Errorf("cannot honour %s, a parameter of Open MPI's own launcher; %s", name, advice)
		}
		if earlier, isSet := execargs.LookupEnv(f.part.exported, prefix+name); isSet && earlier != value {
			return fmt.Errorf("%s is already set to %q", name, earlier)
		}
		f.part.exported = append(f.part.exported, prefix+text)
		return nil
	}
}

// setPrefix leads the ranks to the programs and libraries of an MPI that is installed in dir.
func (f *jobFlags) setPrefix(dir string) error {
	if !filepath.IsAbs(dir) {
		return errors.New("want an absolute path")
	}
	for _, search := range []struct{ variable, subdir string }{{"PATH", "bin"}, {"LD_LIBRARY_PATH", "lib"}} {
		dirs := append([]string{filepath.Join(dir, search.subdir)}, filepath.SplitList(os.Getenv(search.variable))...)
		f.job.Env = append(f.job.Env, search.variable+"="+strings.Join(dirs, ":"))
	}
	return nil
}
