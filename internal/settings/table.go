// Package settings reads GOMPI_* variables over the site's settings file.
//
// Every setting is declared once, in Table, which also feeds `gompi info`, the
// shipped gompi.conf and the manual. A process loads its settings at start and
// never again. The package prints nothing: one process of a job shows the warnings.
package settings

import "time"

// Settings holds the value of every setting.
type Settings struct {
	ESS             string   // empty selects by detection
	Transports      []string // names, in alphabetical order
	Interfaces      Interfaces
	Ports           Ports
	PeerTimeout     time.Duration
	StallReport     time.Duration // 0 is off
	StallAbort      time.Duration // 0 is off
	StallPtrace     bool
	Debug           Level
	Profile         Profile
	Rendezvous      string
	Size            int // 0 is unset
	SkipFabricProbe bool
	StepLog         bool
	PMIPort         bool
	UniverseSize    int // 0 is unset

	// Values has one entry for each of Table, in the same order.
	Values []Value
	// Warnings are lines for the user, without the "gompi: " prefix.
	Warnings []string
}

// Value is a setting's text and where it came from.
type Value struct {
	Name   string // such as GOMPI_DEBUG
	Text   string
	Source string // "default", "environment" or "FILE:LINE"
}

// Setting declares one setting.
type Setting struct {
	Name    string // the variable's name
	Default string
	Allowed string // completes "allowed: ..."
	Help    string
	set     func(s *Settings, text string) bool
}

// Table declares every setting.
var Table = []Setting{
	{
		Name: "GOMPI_DEBUG", Default: "off",
		Allowed: "off, info, verbose, debug, or debug2 to debug5",
		Help:    "How much gompi says about your own job, on standard error.",
		set:     field(parseLevel, func(s *Settings) *Level { return &s.Debug }),
	},
	{
		Name: "GOMPI_TRANSPORT", Default: defaultTransports,
		Allowed: "a list of shm, tcp and ofi, or ^ and the one of the first two to leave out",
		Help:    "How ranks on gompi's library may reach each other.",
		set:     field(parseTransports, func(s *Settings) *[]string { return &s.Transports }),
	},
	{
		Name: "GOMPI_INTERFACES", Default: "all",
		Allowed: "all, or a list of interface names (with * and ?) and CIDR blocks; ^ in front leaves them out",
		Help:    "The addresses at which servers and Go ranks ask to be reached.",
		set:     field(parseInterfaces, func(s *Settings) *Interfaces { return &s.Interfaces }),
	},
	{
		Name: "GOMPI_PORTS", Default: "any",
		Allowed: "any, or a range such as 60000-61000",
		Help:    "The TCP ports on which servers and Go ranks listen. A node needs one for each rank and one for each step.",
		set:     field(parsePorts, func(s *Settings) *Ports { return &s.Ports }),
	},
	{
		Name: "GOMPI_PEER_TIMEOUT", Default: "60s",
		Allowed: "a duration of at least 2s, such as 90s or 5m",
		Help:    "How long a node's kernel may leave packets unanswered before the node counts as cut off.",
		set:     field(parsePeerTimeout, func(s *Settings) *time.Duration { return &s.PeerTimeout }),
	},
	{
		Name: "GOMPI_STALL_REPORT", Default: "60s",
		Allowed: "off, or a duration such as 90s or 5m",
		Help:    "How long ranks may wait with no progress before gompi prints what each waits for.",
		set:     field(parseDurationOrOff, func(s *Settings) *time.Duration { return &s.StallReport }),
	},
	{
		Name: "GOMPI_STALL_ABORT", Default: "off",
		Allowed: "off, or a duration such as 90s or 5m",
		Help:    "How long ranks may wait with no progress before gompi ends the job.",
		set:     field(parseDurationOrOff, func(s *Settings) *time.Duration { return &s.StallAbort }),
	},
	{
		Name: "GOMPI_STALL_PTRACE", Default: "off",
		Allowed: "on or off",
		Help:    "Where the kernel refuses perf, let stall reports for other MPIs stop ranks briefly with ptrace.",
		set:     field(parseSwitch, func(s *Settings) *bool { return &s.StallPtrace }),
	},
	{
		Name: "GOMPI_PROFILE", Default: "off",
		Allowed: "off, on, or the name of a trace file that ends in .json",
		Help:    "Whether a job on gompi's library prints its time and bytes per call at the end. A file name also writes a trace.",
		set:     field(parseProfile, func(s *Settings) *Profile { return &s.Profile }),
	},
	{
		Name: "GOMPI_ESS", Default: "auto",
		Allowed: "auto, slurm, alps or standalone",
		Help:    "The component through which a Go rank finds its job.",
		set:     field(parseESS, func(s *Settings) *string { return &s.ESS }),
	},
	{
		Name:    "GOMPI_RENDEZVOUS",
		Allowed: "the absolute path of a directory",
		Help:    "A directory that all nodes share, where Go ranks meet under a launcher with no key-value store (ALPS, PALS).",
		set:     field(parseDirectory, func(s *Settings) *string { return &s.Rendezvous }),
	},
	{
		Name:    "GOMPI_SIZE",
		Allowed: "a positive whole number",
		Help:    "The number of ranks, under a launcher that does not tell it (ALPS).",
		set:     field(parseSize, func(s *Settings) *int { return &s.Size }),
	},
	{
		Name:    "GOMPI_UNIVERSE_SIZE",
		Allowed: "a positive whole number",
		Help:    "MPI_UNIVERSE_SIZE, in place of the slots given to gompi run or the tasks of srun.",
		set:     field(parseSize, func(s *Settings) *int { return &s.UniverseSize }),
	},
	{
		Name: "GOMPI_PMI_PORT", Default: "off",
		Allowed: "on or off",
		Help:    "Whether MPICH's ranks reach their server through PMI_PORT and not PMI_FD, as they must behind a wrapper that closes descriptors.",
		set:     field(parseSwitch, func(s *Settings) *bool { return &s.PMIPort }),
	},
	{
		Name: "GOMPI_SKIP_FABRIC_PROBE", Default: "off",
		Allowed: "on or off",
		Help:    "Whether Open MPI skips its search for fabrics on nodes with no RDMA device or GPU. The user's own variables always win.",
		set:     field(parseSwitch, func(s *Settings) *bool { return &s.SkipFabricProbe }),
	},
	{
		Name: "GOMPI_STEP_LOG", Default: "off",
		Allowed: "on or off",
		Help:    "Whether each Slurm step writes a line of JSON to slurmd.log. Only the site's file on the step's first node counts, and no variable.",
		set:     field(parseSwitch, func(s *Settings) *bool { return &s.StepLog }),
	},
}

func field[T any](parse func(string) (T, bool), at func(*Settings) *T) func(*Settings, string) bool {
	return func(s *Settings, text string) bool {
		value, ok := parse(text)
		if ok {
			*at(s) = value
		}
		return ok
	}
}
