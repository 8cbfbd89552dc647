package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file reads options as mpiexec does, which pflag cannot: an option may have
// one dash and several names, and the first other word ends the options.

// The annotations of a flag.
const (
	aliasesKey = "aliases"
	pairKey    = "pair"
)

// alias gives a declared option the names that other launchers have for it.
func alias(flags *pflag.FlagSet, name string, others ...string) {
	cobra.CheckErr(flags.SetAnnotation(name, aliasesKey, others))
}

// takePair lets declared options have "NAME VALUE" for "NAME=VALUE".
func takePair(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		cobra.CheckErr(flags.SetAnnotation(name, pairKey, []string{}))
	}
}

// declareHidden declares another launcher's option that takes a value. The help leaves it out.
func declareHidden(flags *pflag.FlagSet, name string, set func(string) error) {
	flags.Func(name, "", set)
	flags.Lookup(name).Hidden = true
}

// declareSwitch declares another launcher's option that takes no value. The help leaves it out.
func declareSwitch(flags *pflag.FlagSet, name string, set func() error) {
	flags.BoolFunc(name, "", func(value string) error {
		if value != "true" {
			return errors.New("the option takes no value")
		}
		return set()
	})
	flags.Lookup(name).Hidden = true
}

// acceptDefault declares options that ask for what gompi does anyway.
func acceptDefault(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		declareSwitch(flags, name, func() error { return nil })
	}
}

func lookupOption(flags *pflag.FlagSet, name string) *pflag.Flag {
	found := flags.Lookup(name)
	flags.VisitAll(func(flag *pflag.Flag) {
		if name != "" && flag.Shorthand == name || slices.Contains(flag.Annotations[aliasesKey], name) {
			found = flag
		}
	})
	return found
}

// parseOptions sets the options at the start of args and returns the rest.
// literal says that "--" came before it, so that a colon is just an argument.
func parseOptions(flags *pflag.FlagSet, args []string) (rest []string, literal bool, err error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		word := args[0]
		args = args[1:]
		if word == "--" {
			return args, true, nil
		}
		option, value, hasValue := strings.Cut(word, "=")
		name := strings.TrimLeft(option, "-")
		if digits := strings.IndexAny(name, "0123456789"); digits == 1 && !hasValue { // -n4
			option, hasValue = "-"+name[:1], true
			name, value = name[:1], name[1:]
		}
		flag := lookupOption(flags, name)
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
		case flag.Annotations[pairKey] != nil && len(args) > 1 && !strings.Contains(args[0], "="):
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
	if advice := optionAdvice(name); advice != "" {
		return fmt.Errorf("cannot honour %s; %s", option, advice)
	}
	// cobra finds near misses among commands only.
	var options cobra.Command
	options.SuggestionsMinimumDistance = 2
	flags.VisitAll(func(flag *pflag.Flag) {
		options.AddCommand(&cobra.Command{Use: flag.Name, Hidden: flag.Hidden, Run: func(*cobra.Command, []string) {}})
	})
	if near := options.SuggestionsFor(name); len(near) > 0 && len(name) > 2 {
		return fmt.Errorf("unknown option %s (did you mean --%s?)", option, strings.Join(near, " or --"))
	}
	return fmt.Errorf("unknown option %s", option)
}
