package pmixsrv

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/envlist"
	"github.com/gompi-hpc/gompi/internal/fabricprobe"
	"github.com/gompi-hpc/gompi/internal/pmix"
)

// claimedVersion is the libpmix release that the server claims to be. Clients choose by it
// where to look for keys, and those of 3.x cannot reach another job's ranks without it.
const claimedVersion = "4.2.9"

// inherited starts the variables of an outer launcher that would outrank this server's.
var inherited = []string{
	pmix.EnvURIPrefix, "PMIX_DSTORE", "PMIX_PTL_MODULE=", "PMIX_SERVER_TMPDIR=", "PMIX_SYSTEM_TMPDIR=",
	"PMI_FD=", "PMI_PORT=", "PMI_ID=", "PMI_JOBID=", "PMI_SPAWNED=",
}

func (s *Server) sharedEnvironment(clients net.Addr) []string {
	uri := fmt.Sprintf("gompid.%d;tcp4://%v", s.cfg.Node, clients)
	env := []string{
		pmix.EnvURIPrefix + "41=" + uri, pmix.EnvURIPrefix + "4=" + uri, pmix.EnvURIPrefix + "3=" + uri,
		pmix.EnvVersion + "=" + claimedVersion, pmix.EnvHostname + "=" + s.cfg.NodeName,
		"PMIX_GDS_MODULE=hash", "PMIX_SECURITY_MODE=native",
	}
	defaults := []string{
		pmix.EnvBufferType + "=PMIX_BFROP_BUFFER_NON_DESC",
		"MPIR_CVAR_PMI_VERSION=1", // MPICH 5 aborts if it has to choose between PMI and PMIx
	}
	if _, inStep := envlist.Lookup(s.cfg.Environ, "SLURM_STEP_ID"); !inStep {
		// These components would tell Open MPI 4 that no launcher it knows is present,
		// and every rank would run as a job of size 1.
		defaults = append(defaults, "OMPI_MCA_schizo=^orte,slurm")
	}
	for _, entry := range defaults {
		if _, set := envlist.Lookup(s.cfg.Environ, nameOf(entry)); !set {
			env = append(env, entry)
		}
	}
	if s.settings.SkipFabricProbe {
		env = append(env, fabricprobe.Variables(s.cfg.Environ)...)
	}
	return env
}

func (p *proc) environment(base []string) []string {
	own := []string{
		pmix.EnvNamespace + "=" + p.job.name, pmix.EnvRank + "=" + strconv.Itoa(p.rank),
		"PMI_RANK=" + strconv.Itoa(p.rank), "PMI_SIZE=" + strconv.Itoa(p.job.size),
	}
	if p.job.parent != nil {
		own = append(own, "PMI_SPAWNED=1")
	}
	kept := slices.DeleteFunc(slices.Clone(base), func(entry string) bool {
		return slices.ContainsFunc(inherited, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	return overlay(kept, slices.Concat(p.server.rankEnv, own))
}

// overlay returns base with the variables of top added or replaced.
func overlay(base, top []string) []string {
	replaced := map[string]bool{}
	for _, entry := range top {
		replaced[nameOf(entry)] = true
	}
	return append(slices.DeleteFunc(slices.Clone(base), func(entry string) bool { return replaced[nameOf(entry)] }), top...)
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}
