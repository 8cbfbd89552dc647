// Package fabricprobe implements GOMPI_SKIP_FABRIC_PROBE: it gives the variables that stop Open MPI and UCX from
// searching for fabrics, which is most of their start-up time, on a node that has none.
//
// The server asks once per job. The package does not read the site's Open MPI parameter file, whose place only the
// MPI library knows; the variables override it, which is why the setting is off by default.
package fabricprobe

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
)

var skipping = []string{
	"OMPI_MCA_pml=ob1",             // the others load UCX or libfabric
	"OMPI_MCA_mtl=^psm,psm2,ofi",   // each PSM library sleeps as it loads
	"OMPI_MCA_btl=^ofi,uct,openib", // ofi sleeps as it closes
	"UCX_MEM_EVENTS=no",            // UCX patches the memory calls, for a registration cache that only RDMA needs
}

// devices match an RDMA adapter or a GPU.
var devices = []string{
	"sys/class/infiniband/*", // InfiniBand, RoCE, iWARP, Omni-Path, EFA and usNIC
	"sys/class/cxi/*",        // Slingshot
	"dev/infiniband/*", "dev/hfi1*", "dev/ipath*", "dev/kgni*",
	"proc/driver/nvidia/gpus/*", "dev/nvidia[0-9]*", "dev/kfd", "dev/dri/renderD*", "dev/accel/*",
}

// The components depend on each other (the cm pml needs an mtl), so a user's choice of one, or of a file that may
// hold one, rules out all of ours.
const (
	choiceInVariable = `^OMPI_MCA_(pml|mtl|btl|osc|mca_(base_)?param_files?(_prefix)?|mca_base_envar_file_prefix)=`
	choiceInFile     = `(?m)^\s*(pml|mtl|btl|osc)\s*=`
)

// Variables returns what to add to the environment of ranks that would otherwise get environ. It returns nothing
// if this node has an RDMA device or a GPU, or if the user has chosen Open MPI's transports, and never a variable
// that environ already has.
func Variables(environ []string) []string { return variables(os.DirFS("/"), environ) }

func variables(root fs.FS, environ []string) []string {
	if hasDevice(root) || userHasChosen(root, environ) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(skipping), func(ours string) bool {
		name, _, _ := strings.Cut(ours, "=")
		_, set := execargs.LookupEnv(environ, name)
		return set
	})
}

func hasDevice(root fs.FS) bool {
	return slices.ContainsFunc(devices, func(pattern string) bool {
		found, _ := fs.Glob(root, pattern) // the patterns are well formed
		return len(found) > 0
	})
}

func userHasChosen(root fs.FS, environ []string) bool {
	if slices.ContainsFunc(environ, regexp.MustCompile(choiceInVariable).MatchString) {
		return true
	}
	home := execargs.Getenv(environ, "HOME")
	if !path.IsAbs(home) {
		return false
	}
	// Open MPI could not read it either, if this fails.
	parameters, _ := fs.ReadFile(root, path.Join(home, ".openmpi/mca-params.conf")[1:])
	return regexp.MustCompile(choiceInFile).Match(parameters)
}
