package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var placementObjects = []string{"hwthread", "core", "l1cache", "l2cache", "l3cache", "numa", "socket", "package"}

// declarePlacement declares the options that map, rank and bind.
func (f *jobFlags) declarePlacement(cmd *cobra.Command) {
	flags, policy := cmd.Flags(), &f.job.Placement
	flags.FuncP("ppn", "N", "place `N` ranks on each host, whatever its slots", setCount(&policy.PerNode))
	alias(flags, "ppn", "npernode", "perhost")
	flags.Func("map-by", "place ranks by `POLICY`: slot (default), node, an object such as socket, numa or core, or ppr:N:OBJECT; :PE=N gives each rank N cores",
		f.forWholeJob(policy.SetMapping))
	flags.Func("rank-by", "number the ranks in `ORDER`: slot, node, fill, span, or an object", f.forWholeJob(policy.SetRanking))
	flags.Func("bind-to", "bind each rank to an `OBJECT`: hwthread, core, l3cache, numa, socket or none; core:2 is two cores", f.forWholeJob(policy.SetBinding))
	alias(flags, "bind-to", "binding")
	flags.Func("cpu-set", "use only the cores in `LIST`, such as 0-3,8", f.forWholeJob(policy.SetCPUSet))
	alias(flags, "cpu-set", "cpu-list")
	flags.Func("rankfile", "read each rank's host and cores from `FILE`", f.forWholeJob(f.setRankfile))
	alias(flags, "rankfile", "rf")
	flags.BoolVar(&policy.ThreadCPUs, "use-hwthread-cpus", false, "count hardware threads, and not cores, in PE=N, --cpu-set and --rankfile")
	flags.BoolVar(&policy.ReportBindings, "report-bindings", false, "print each rank's CPUs")
	flags.BoolVar(&policy.DisplayMap, "display-map", false, "print each host's ranks and their CPUs")
	flags.BoolVar(&policy.DoNotLaunch, "do-not-launch", false, "place the ranks, but do not start them")
	f.declareShortForms(flags)
	f.checks = append(f.checks, func() error { return policy.Check() })
	completeWith(cmd, "map-by", append([]string{"slot", "node"}, placementObjects...)...)
	completeWith(cmd, "rank-by", append([]string{"slot", "node", "fill", "span"}, placementObjects...)...)
	completeWith(cmd, "bind-to", append([]string{"none"}, placementObjects...)...)
}

// declareShortForms declares Open MPI's other spellings, which the help leaves out.
func (f *jobFlags) declareShortForms(flags *pflag.FlagSet) {
	policy := &f.job.Placement
	for name, mapping := range map[string]string{
		"byslot": "slot", "bynode": "node", "bycore": "core", "bysocket": "socket", "pernode": "ppr:1:node",
		"oversubscribe": ":oversubscribe", "nooversubscribe": ":nooversubscribe",
	} {
		declareSwitch(flags, name, func() error { return policy.SetMapping(mapping) })
	}
	for _, object := range []string{"none", "core", "socket"} {
		declareSwitch(flags, "bind-to-"+object, func() error { return policy.SetBinding(object) })
	}
	for name, set := range map[string]func(string) error{
		"npersocket":    f.mapWithCount("ppr:%d:socket"),
		"cpus-per-proc": f.mapWithCount(":PE=%d"),
		"cpus-per-rank": f.mapWithCount(":PE=%d"),
		"ppr":           func(pattern string) error { return policy.SetMapping("ppr:" + pattern) },
		"display":       f.setDisplay,
	} {
		declareHidden(flags, name, f.forWholeJob(set))
	}
}

// forWholeJob refuses an option that differs between the programs of "a : b", where Open MPI 5 would honour each.
func (f *jobFlags) forWholeJob(set func(string) error) func(string) error {
	earlier, program := "", 0
	return func(text string) error {
		if earlier != "" && text != earlier && program != len(f.job.Programs) {
			return fmt.Errorf("the option applies to the whole job, and an earlier program has %q", earlier)
		}
		earlier, program = text, len(f.job.Programs)
		return set(text)
	}
}

func (f *jobFlags) mapWithCount(format string) func(string) error {
	return func(text string) error {
		var count int
		if err := setCount(&count)(text); err != nil {
			return err
		}
		return f.job.Placement.SetMapping(fmt.Sprintf(format, count))
	}
}

func (f *jobFlags) setRankfile(path string) error {
	if path == "" {
		return errEmptyName
	}
	f.job.Placement.Rankfile = path
	return nil
}

func (f *jobFlags) setDisplay(list string) error {
	for item := range strings.SplitSeq(strings.ToLower(list), ",") {
		switch item {
		case "map":
			f.job.Placement.DisplayMap = true
		case "bind", "bindings":
			f.job.Placement.ReportBindings = true
		default:
			return fmt.Errorf("gompi cannot display %q; want map or bindings", item)
		}
	}
	return nil
}
