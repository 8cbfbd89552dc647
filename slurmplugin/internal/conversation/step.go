package conversation

import (
	"fmt"
	"strings"
)

// StepVariable is how srun's plugin tells each node about the step. No task inherits it.
const StepVariable = "GOMPI_INTERNAL_STEP"

// ChildrenVariable is set likewise, to 1, by srun --wait-for-children.
const ChildrenVariable = "GOMPI_INTERNAL_WAIT_FOR_CHILDREN"

// CommandVariable is set likewise, to the first word of the command, if the user has asked for gompi.
const CommandVariable = "GOMPI_INTERNAL_COMMAND"

// Step is the value of StepVariable.
type Step struct {
	ID    string // JOB.STEP
	Port  string // of the head
	Token string
	Nodes string // a hostlist, only for a heterogeneous step
}

// FromDaemon reports whether one of Slurm's daemons launched the step, which then has no head and no ID.
func (s Step) FromDaemon() bool { return s.Token == "daemon" }

// ParseStep parses "VERSION JOB.STEP PORT TOKEN [NODES]". Its errors never quote the token.
func ParseStep(value string) (Step, error) {
	fields := append(strings.Fields(value), "")
	switch {
	case value == "":
		return Step{}, fmt.Errorf("srun did not set %s", StepVariable)
	case fields[0] != Version:
		return Step{}, fmt.Errorf("srun's mpi_gompi.so speaks version %.8q of the plugin conversation and this gompid version %q", fields[0], Version)
	case len(fields) < 5:
		return Step{}, fmt.Errorf("%s has too few fields", StepVariable)
	}
	return Step{ID: fields[1], Port: fields[2], Token: fields[3], Nodes: fields[4]}, nil
}
