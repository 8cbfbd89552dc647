package daemon

import (
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// essentialVariables are those that a login, Slurm and gompi's settings would give a rank on any host.
var essentialVariables = []string{"HOME=", "LOGNAME=", "PATH=", "SHELL=", "USER=", "GOMPI_", "SLURM_"}

// clientEnviron is what a program gets of the client's environment.
func clientEnviron(start *wire.Start, spec *wire.Program) []string {
	environ := execargs.Strings(start.Submit.Environ)
	if !spec.Restricted {
		return environ
	}
	return slices.DeleteFunc(environ, func(entry string) bool {
		return !slices.ContainsFunc(essentialVariables, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}
