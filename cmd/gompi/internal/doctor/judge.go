package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/settings"
)

// Below these limits a job of ordinary size fails.
const (
	minOpenFiles    = 1000
	minProcesses    = 1024
	minAddressSpace = 2 << 30
)

// judge checks a host's facts by themselves, and against those of the doctor's host.
func (h *Host) judge(f, here facts) {
	h.Gompi, h.Program = f.Release, f.Program
	const sameRelease = "install the same gompi release on every host"
	if _, ok := f.Protocols.Common(here.Protocols); !ok {
		h.fail(checkVersion, fmt.Sprintf("gompi %s (protocol %v) cannot work with this host's %s (protocol %v)",
			f.Release, f.Protocols, here.Release, here.Protocols), sameRelease)
	} else if f.Release != here.Release {
		h.warn(checkVersion, fmt.Sprintf("gompi is %s, but %s on this host; they can work together", f.Release, here.Release), sameRelease)
	}
	if f.SettingsError != "" {
		h.fail(checkSettings, f.SettingsError, "correct the setting")
	}
	for _, warning := range f.SettingsWarnings {
		h.warn(checkSettings, warning, "correct or remove the setting")
	}
	if f.KernelLacks != nil {
		h.fail(checkLimits, "the kernel refuses "+strings.Join(f.KernelLacks, ", "), "use a kernel that has these features, and allow them in any seccomp filter")
	}
	if f.Program != nil && here.Program != nil {
		h.judgeProgram(f.Program, here.Program)
	}
}

func (h *Host) judgeLimits(f facts) {
	h.judgeLimit(f.OpenFiles, minOpenFiles, "open files", "-n")
	h.judgeLimit(f.Processes, minProcesses, "processes and threads", "-u")
	h.judgeLimit(f.AddressSpace>>10, minAddressSpace>>10, "KiB of address space", "-v")
}

func (h *Host) judgeLimit(have, need uint64, what, flag string) {
	if have < need {
		h.warn(checkLimits, fmt.Sprintf("the limit is %d %s, and jobs need %d", have, what, need),
			"raise ulimit "+flag+" where jobs are submitted and for slurmd; see PropagateResourceLimits in slurm.conf")
	}
}

func (h *Host) judgeProgram(p, here *Program) {
	switch {
	case p.Error != "":
		h.warn(checkProgram, p.Path+": "+p.Error, "put the program and its libraries at the same paths on every host, or load their module first")
	case here.Error == "" && p.SHA256 != here.SHA256:
		h.warn(checkProgram, fmt.Sprintf("%s gets %s (%.8s), but on this host %s (%.8s)", p.Path, p.describe(), p.SHA256, here.describe(), here.SHA256),
			"install the same file on every host, or link the program against a copy on a shared file system")
	}
}

// judgePlugin reports whether the plugin's file is fit to load.
func (h *Host) judgePlugin(f facts, dirs []string) bool {
	p := f.Plugin
	slurm, _, _ := strings.Cut(h.Slurm, "-")
	switch {
	case p.Path == "":
		h.fail(checkPlugin, "there is no mpi_gompi.so in "+strings.Join(dirs, ":"), "install the plugin, then on a node reload slurmd")
	case p.Error != "":
		h.fail(checkPlugin, "cannot read "+p.Path+": "+p.Error, "install the plugin again, then on a node reload slurmd")
	case p.Slurm != slurm:
		h.fail(checkPlugin, fmt.Sprintf("%s was built for Slurm %s, not %s", p.Path, p.Slurm, slurm), "rebuild the plugin against this Slurm, then on a node reload slurmd")
	case p.GompidError != "":
		h.fail(checkInstall, "the plugin cannot run its server: "+p.GompidError, "install gompi so that every user can run "+p.Gompid)
	default:
		if p.GompidRelease != f.Release {
			h.fail(checkVersion, fmt.Sprintf("the plugin runs %s, which is %s, but gompi is %s", p.Gompid, p.GompidRelease, f.Release),
				"remove the other installation, or build the plugin with this one's prefix")
		}
		return true
	}
	return false
}

func (h *Host) judgeNode(f, here facts, pluginDirs []string) {
	h.judge(f, here)
	h.judgeSampling(f.Sampling)
	h.canSkipFabricProbe = f.CanSkipFabricProbe
	if h.judgePlugin(f, pluginDirs) && !f.Loaded {
		h.fail(checkPlugin, "slurmd has not loaded the plugin, so srun --mpi=gompi would leave the node stuck in the completing state", "run scontrol reconfigure, or restart slurmd")
	}
}

// judgeListening takes the error with which a node failed to listen, if it did.
func (h *Host) judgeListening(failure string) {
	if failure != "" {
		h.fail(checkNetwork, "cannot listen: "+failure, "correct GOMPI_INTERFACES or GOMPI_PORTS")
	}
}

// suggestSkippingFabricProbe needs to have seen the whole cluster, since a job that spans nodes
// with and without a fabric would get two of Open MPI's pmls.
func suggestSkippingFabricProbe(nodes []*Host, clusterSize int) {
	if len(nodes) < clusterSize || slices.ContainsFunc(nodes, func(h *Host) bool { return !h.canSkipFabricProbe }) {
		return
	}
	for _, node := range nodes {
		node.note(checkFabric, "no node has an RDMA device or a GPU, yet Open MPI spends most of its start-up searching for them",
			"set GOMPI_SKIP_FABRIC_PROBE = on in "+settings.DefaultFile+" on every node")
	}
}
