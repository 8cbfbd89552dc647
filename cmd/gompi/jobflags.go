package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gompi-hpc/gompi/launch"
)

// spellings maps the names that other MPIs give an option to ours.
var spellings = map[string]string{
	"c": "np", "hosts": "host", "f": "hostfile", "machinefile": "hostfile", "wd": "wdir",
	"npernode": "ppn", "perhost": "ppn", "prepend-rank": "tag-output", "l": "tag-output", "label": "tag-output",
	"genv": "export",
}

var bindLevels = []string{"none", "hwthread", "core", "numa", "socket"}

// tolerated options ask for what gompi does anyway.
var tolerated = []string{"oversubscribe", "allow-run-as-root", "genvall", "envall"}

// advice answers the options of other launchers that have no counterpart.
var advice = map[string]string{
	"mca":             "set Open MPI's parameters with -x OMPI_MCA_name=value",
	"gmca":            "set Open MPI's parameters with -x OMPI_MCA_name=value",
	"bynode":          "use --map-by node",
	"rank-by":         "use --map-by slot or node",
	"ntasks":          "use -n",
	"ntasks-per-node": "use --ppn",
	"nodelist":        "use --host",
	"bootstrap":       "use --launcher",
	"output-filename": "redirect the output of --tag-output, or of each rank in a wrapper script",
}

// jobFlags reads an mpiexec command line. pflag cannot do that alone: options
// may have one dash, and each part of "a : b" has its own.
type jobFlags struct {
	job     launch.Job
	program launch.Program // the part being read
}

func (f *jobFlags) declare(cmd *cobra.Command) {
	cmd.DisableFlagParsing = true
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.FuncP("np", "n", "start `N` ranks of the program (default: one for each slot)", setCount(&f.program.Count))
	declareHostFlags(cmd, &f.program.Hosts)
	flags.FuncP("ppn", "N", "place `N` ranks on each host, whatever its slots", setCount(&f.job.PerNode))
	flags.Func("map-by", "place ranks by `POLICY`: slot (default) fills each host first, node deals them in turn", f.setMapping)
	flags.Func("bind-to", "bind each rank to a `LEVEL`: hwthread, core, numa, socket or none (default)", f.setBinding)
	flags.FuncP("export", "x", "set `NAME=VALUE` in every rank; NAME alone passes on a variable that describes this host", addVariable(&f.job.Env))
	flags.Func("env", "set `NAME=VALUE` in the ranks of this program only", addVariable(&f.program.Env))
	flags.StringVar(&f.program.Dir, "wdir", "", "run the program in `DIR` (default: the current directory)")
	flags.BoolVar(&f.job.TagOutput, "tag-output", false, "start each line of output with its rank, as in \"[3] \"")
	flags.Func("stdin", "give standard input to `RANK`: 0 (default) or none", f.setStdin)
	flags.Func("timeout", "end the job with exit code 124 after `TIME`, in seconds or as 5m", f.setTimeout)
	flags.BoolP("help", "h", false, "show this help")
	completeWith(cmd, "map-by", "slot", "node")
	completeWith(cmd, "bind-to", bindLevels...)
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
			return errors.New("the name is empty")
		}
		hosts.File = path
		return nil
	})
}

func declareLauncherFlag(cmd *cobra.Command, launcher *string) {
	cmd.Flags().StringVar(launcher, "launcher", "", "reach the hosts through `NAME`: slurm, ssh, local, or a plugin such as alps (default: slurm in an allocation, else ssh)")
	completeWith(cmd, "launcher", "slurm", "ssh", "local", "alps")
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func setCount(count *int) func(string) error {
	return func(text string) (err error) {
		if *count, err = strconv.Atoi(text); err != nil || *count < 1 {
			return errors.New("want a whole number of at least 1")
		}
		return nil
	}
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

func (f *jobFlags) setMapping(policy string) error {
	policy = strings.ToLower(policy)
	switch parts := strings.Split(policy, ":"); {
	case policy == "node" || policy == "slot" || policy == "core":
		f.job.ByNode = policy == "node"
		return nil
	case len(parts) == 3 && parts[0] == "ppr" && parts[2] == "node":
		return setCount(&f.job.PerNode)(parts[1])
	}
	return errors.New("want slot, node or ppr:N:node")
}

func (f *jobFlags) setBinding(level string) error {
	if f.job.BindTo = strings.ToLower(level); !slices.Contains(bindLevels, f.job.BindTo) {
		return errors.New("want one of " + strings.Join(bindLevels, ", "))
	}
	return nil
}

func (f *jobFlags) setStdin(rank string) error {
	if rank != "0" && rank != "none" {
		return errors.New("want 0 or none")
	}
	f.job.NoStdin = rank == "none"
	return nil
}

func (f *jobFlags) setTimeout(text string) (err error) {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	if f.job.Timeout, err = time.ParseDuration(text); err != nil || f.job.Timeout < 0 {
		return errors.New("want seconds, or a duration such as 5m")
	}
	return nil
}

// parse returns the job in args, or pflag.ErrHelp.
func (f *jobFlags) parse(flags *pflag.FlagSet, args []string) (launch.Job, error) {
	for more := true; more; {
		rest, literal, err := parseOptions(flags, args)
		if err != nil {
			return launch.Job{}, err
		}
		end := slices.Index(rest, ":")
		if more = end >= 0 && !literal; more {
			rest, args = rest[:end], rest[end+1:]
		}
		if len(rest) == 0 {
			return launch.Job{}, errors.New("no program to run")
		}
		f.program.Argv = rest
		f.job.Programs = append(f.job.Programs, f.program)
		f.program = launch.Program{}
	}
	return f.job, nil
}

// parseOptions sets the options at the start of args and returns the rest.
// literal says that "--" came before it, so that a colon is just an argument.
func parseOptions(flags *pflag.FlagSet, args []string) (rest []string, literal bool, err error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		word := args[0]
		if args = args[1:]; word == "--" {
			return args, true, nil
		}
		option, value, hasValue := strings.Cut(word, "=")
		name := strings.TrimLeft(option, "-")
		if slices.Contains(tolerated, name) {
			continue
		}
		if digits := strings.IndexAny(name, "0123456789"); digits == 1 && !hasValue { // -n4
			option, name, value, hasValue = word[:2], name[:1], name[1:], true
		}
		flag := flags.Lookup(cmp.Or(spellings[name], name))
		if flag == nil && len(name) == 1 {
			flag = flags.ShorthandLookup(name)
		}
		switch {
		case flag == nil:
			return nil, false, unknownOption(flags, option, name)
		case flag.Name == "help":
			return nil, false, pflag.ErrHelp
		case hasValue:
		case flag.NoOptDefVal != "":
			value = flag.NoOptDefVal
		case len(args) == 0:
			return nil, false, fmt.Errorf("%s needs a value", option)
		case (name == "env" || name == "genv") && len(args) > 1 && !strings.Contains(args[0], "="): // MPICH's NAME VALUE
			value, args = args[0]+"="+args[1], args[2:]
		default:
			value, args = args[0], args[1:]
		}
		if err := flag.Value.Set(value); err != nil {
			return nil, false, fmt.Errorf("%s %q: %w", option, value, err)
		}
	}
	return args, false, nil
}

func unknownOption(flags *pflag.FlagSet, option, name string) error {
	if text, ok := advice[name]; ok {
		return fmt.Errorf("unknown option %s; %s", option, text)
	}
	// cobra finds near misses among commands only.
	var options cobra.Command
	options.SuggestionsMinimumDistance = 2
	flags.VisitAll(func(flag *pflag.Flag) {
		options.AddCommand(&cobra.Command{Use: flag.Name, Run: func(*cobra.Command, []string) {}})
	})
	if near := options.SuggestionsFor(name); len(near) > 0 && len(name) > 2 {
		return fmt.Errorf("unknown option %s (did you mean --%s?)", option, strings.Join(near, " or --"))
	}
	return fmt.Errorf("unknown option %s", option)
}

// runJob is the body of "gompi run" and "gompi dvm run".
func (f *jobFlags) runJob(cmd *cobra.Command, args []string, run func(launch.Job) (int, error)) error {
	if len(args) == 1 && (args[0] == "--version" || args[0] == "-version" || args[0] == "-V") {
		fmt.Fprintln(cmd.OutOrStdout(), "gompi version", cmd.Root().Version)
		return nil
	}
	job, err := f.parse(cmd.Flags(), args)
	if errors.Is(err, pflag.ErrHelp) {
		return cmd.Help()
	} else if err != nil {
		return usageError(cmd, err)
	}
	code, err := run(job)
	if err != nil {
		return err
	}
	return exitWith(code)
}
