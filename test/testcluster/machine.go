package testcluster

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"
)

const (
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	spoolDir   = "/run/slurmd"
)

// SlurmPrefix returns where the Slurm under test is installed: $SLURM_PREFIX, or /usr.
func SlurmPrefix() string { return cmp.Or(os.Getenv("SLURM_PREFIX"), "/usr") }

// SlurmRelease returns the release of the Slurm under test, 2205 for 22.05, or 0 if there is none.
func SlurmRelease() int {
	slurm, _ := findSlurm()
	return slurm.release
}

type slurmInstall struct {
	pluginDir string
	release   int
}

var findSlurm = sync.OnceValues(func() (slurmInstall, error) {
	var slurm slurmInstall
	for _, pattern := range []string{"lib/slurm", "lib64/slurm", "lib/*/slurm-wlm"} {
		if found, _ := filepath.Glob(filepath.Join(SlurmPrefix(), pattern, "auth_munge.so")); len(found) > 0 {
			slurm.pluginDir = filepath.Dir(found[0])
		}
	}
	header, _ := os.ReadFile(filepath.Join(SlurmPrefix(), "include/slurm/slurm_version.h"))
	number := regexp.MustCompile(`#define SLURM_VERSION_NUMBER (0x[0-9a-fA-F]{6})`).FindSubmatch(header)
	if slurm.pluginDir == "" || number == nil {
		return slurm, fmt.Errorf("%w: no Slurm with headers under %s", ErrUnavailable, SlurmPrefix())
	}
	n, err := strconv.ParseInt(string(number[1]), 0, 32)
	slurm.release = int(n>>16*100 + n>>8&0xff)
	return slurm, err
})

// Available returns why this machine cannot host a cluster, or nil if it can.
func Available() error { return available() }

var available = sync.OnceValue(func() error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("%w: creating its namespaces needs root", ErrUnavailable)
	}
	if _, err := findSlurm(); err != nil {
		return err
	}
	probe := exec.Command("/bin/sh", "-ec", `
		for tool in slurmctld slurmd srun munged ip ss; do command -v $tool >/dev/null || { echo "$tool is not installed"; exit 1; }; done
		mount --make-rprivate /; mount -t proc proc /proc; mount -t sysfs sysfs /sys
		ip link add br0 type bridge; ip link add v0 type veth peer name v1`)
	probe.Env = []string{"PATH=" + slurmPath()}
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: hostNamespaces}
	if out, err := probe.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: trying out namespaces: %w %s", ErrUnavailable, err, out)
	}
	return nil
})

func slurmPath() string { return SlurmPrefix() + "/bin:" + SlurmPrefix() + "/sbin:" + systemPath }
