package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gompi-hpc/gompi/launch"
)

// errVersion ends the reading of a command line that asks for the version.
var errVersion = errors.New("only the version is wanted")

// jobFlags reads an mpiexec command line. Each subject declares its options in a
// file of its own, with pflag and the functions of options.go.
type jobFlags struct {
	job     launch.Job
	program launch.Program // the part being read
	checks  []func() error // run once the whole line has been read

	part         part   // of the program being read
	parts        []part // of job.Programs
	passed       selection
	file         programFile
	hasOutputDir bool
}

// A part holds those options of one program that depend on the rest of the line.
type part struct {
	exported []string // NAME=VALUE
	passed   selection
}

func (f *jobFlags) declare(cmd *cobra.Command) {
	cmd.DisableFlagParsing = true
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.FuncP("np", "n", "start `N` ranks of the program (default: one for each slot)", setCount(&f.program.Count))
	alias(flags, "np", "c")
	declareHostFlags(cmd, &f.program.Hosts)
	alias(flags, "host", "hosts", "hostlist", "machine", "machines", "machinelist")
	alias(flags, "hostfile", "f", "machinefile")
	f.declarePlacement(cmd)
	f.declareUniverse(cmd)
	flags.StringVar(&f.program.Dir, "wdir", "", "run the program in `DIR` (default: the current directory)")
	alias(flags, "wdir", "wd")
	f.declareProgramFile(flags)
	f.declareEnvironment(flags)
	f.declareStreams(flags)
	flags.Func("timeout", "end the job with exit code 124 after `TIME`, in seconds or as 5m", f.setTimeout)
	acceptDefault(flags, peerDefaults...)
	declareSwitch(flags, "version", func() error { return errVersion })
	alias(flags, "version", "V")
	flags.BoolP("help", "h", false, "show this help")
}

func declareHostFlags(cmd *cobra.Command, hosts *launch.Hosts) {
	cmd.Flags().FuncP("host", "H", "use the hosts in `LIST`, such as a,b:4,n[1-8]:2, where :N gives the slots (default 1)", func(list string) error {
		if list == "" {
			return errors.New("the list is empty")
		}
		hosts.List += list + ","
		return nil
	})
	cmd.Flags().Func("hostfile", "read hosts from `FILE`, one a line: NAME, NAME:N or NAME slots=N", func(path string) error {
		if path == "" {
			return errEmptyName
		}
		hosts.File = path
		return nil
	})
}

func declareLauncherFlag(cmd *cobra.Command, launcher *string) {
	cmd.Flags().StringVar(launcher, "launcher", "", "reach the hosts through `NAME`: slurm, ssh, local, or a plugin such as alps (default: slurm in an allocation, else ssh)")
	alias(cmd.Flags(), "launcher", "bootstrap")
	completeWith(cmd, "launcher", "slurm", "ssh", "local", "alps")
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func setCount(count *int) func(string) error {
	return func(text string) (err error) {
		*count, err = strconv.Atoi(text)
		if err != nil || *count < 1 {
			return errors.New("want a whole number of at least 1")
		}
		return nil
	}
}

func (f *jobFlags) setTimeout(text string) (err error) {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	f.job.Timeout, err = time.ParseDuration(text)
	if err != nil || f.job.Timeout < 0 {
		return errors.New("want seconds, or a duration such as 5m")
	}
	return nil
}

// parse returns the job in args, or pflag.ErrHelp or errVersion.
func (f *jobFlags) parse(flags *pflag.FlagSet, args []string) (launch.Job, error) {
	rest, literal, err := parseOptions(flags, args)
	if err == nil && f.file.path != "" {
		err = f.openProgramFile(flags)
	}
	switch {
	case err != nil:
	case len(f.job.Programs) == 0:
		err = f.readPrograms(flags, rest, literal)
	case len(rest) > 0:
		err = fmt.Errorf("%s has the programs, so %q cannot follow it", f.file.path, rest[0])
	}
	if err != nil {
		return launch.Job{}, err
	}
	f.finishEnvironment()
	for _, check := range f.checks {
		if err := check(); err != nil {
			return launch.Job{}, err
		}
	}
	return f.job, nil
}

// readPrograms reads "a : options b", where the options of a have been read.
func (f *jobFlags) readPrograms(flags *pflag.FlagSet, words []string, literal bool) (err error) {
	for {
		end := slices.Index(words, ":")
		if end < 0 || literal {
			return f.addProgram(words)
		}
		if err := f.addProgram(words[:end]); err != nil {
			return err
		}
		words, literal, err = parseOptions(flags, words[end+1:])
		if err != nil {
			return err
		}
	}
}

func (f *jobFlags) addProgram(argv []string) error {
	if len(argv) == 0 {
		return errors.New("no program to run")
	}
	f.program.Argv = argv
	f.job.Programs, f.parts = append(f.job.Programs, f.program), append(f.parts, f.part)
	f.program, f.part = launch.Program{}, part{}
	return nil
}

// runJob is the body of "gompi run" and "gompi dvm run".
func (f *jobFlags) runJob(cmd *cobra.Command, args []string, run func(launch.Job) (int, error)) error {
	job, err := f.parse(cmd.Flags(), args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return cmd.Help()
	case errors.Is(err, errVersion):
		fmt.Fprintln(cmd.OutOrStdout(), "gompi version", cmd.Root().Version)
		return nil
	case err != nil:
		return usageError(cmd, err)
	}
	code, err := run(job)
	if err != nil {
		return &exitError{max(code, 1), err}
	}
	return exitWith(code)
}
