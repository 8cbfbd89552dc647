package main

import (
	"slices"
	"strings"
)

const leaveOut = "leave it out"

// peerDefaults are options of Open MPI and MPICH that ask for what gompi does anyway.
var peerDefaults = []string{
	"allow-run-as-root", "noprefix", "no-app-prefix", "disable-recovery", "hetero-nodes", "no-aggregate-help",
	"disable-x", "enable-auto-cleanup", "disable-hostname-propagation",
}

// A refusal gives the advice for some names, which have spaces between them.
type refusal struct{ names, advice string }

// refusedOptions are the options of other launchers that gompi cannot honour.
var refusedOptions = []refusal{
	{"ntasks", "use -n"},
	{"ntasks-per-node", "use --ppn"},
	{"nodelist rmk default-hostfile max-vm-size order-nodes nolocal skip-launch-node", "name the hosts with --host or --hostfile"},
	{"rankmap", "use --rankfile"},
	{"cf cartofile topolib", "use --bind-to or --rankfile"},
	{"membind", "start the program through numactl"},
	{"g gpus-per-proc gpu-subdevs-per-proc gpu-support", "choose a device by GOMPI_LOCAL_RANK in a wrapper script"},
	{"launcher-exec bootstrap-exec launch-agent", "use --launcher, ~/.ssh/config or a launcher plugin"},
	{"iface localhost enable-hostname-propagation", "choose the network with GOMPI_INTERFACES"},
	{"fwd-mpirun-port", "choose the ports with GOMPI_PORTS"},
	{"enable-x xterm", "ranks get no terminal or display; pass one on with -x DISPLAY"},
	{"am amca tune", "give the parameters with --mca, or their file with --mca mca_base_param_files FILE"},
	{"prtemca", "it sets a parameter of Open MPI's own launcher"},
	{"set-env prepend-env append-env unset-env fwd-environment", "use -x or -genvlist"},
	{"path app-prefix", "give the program's path, or use -x PATH=DIRS"},
	{"tmpdir", "use -x TMPDIR=DIR"},
	{"set-cwd-to-session-dir", "use --wdir"},
	{"s preload-binary preload-files hybrid-hosts", "gompi copies no files, and needs the same paths on every host"},
	{"prepend-pattern timestamp-output xml xml-file output-from p parseable parsable", "use --tag-output or --output-filename"},
	{"stream-buffering", "start the program through stdbuf"},
	{"print-all-exitcodes report-child-jobs-separately", "gompi names the ranks that fail, and exits with their code"},
	{"get-stack-traces report-state-on-timeout output-proctable", "use gompi inspect, or GOMPI_STALL_ABORT"},
	{"debug debugger tv stop-on-exec stop-in-init stop-in-app", "attach a debugger to a process that gompi inspect names"},
	{"d debug-devel debug-daemons debug-daemons-file leave-session-attached show-progress report-events profile", "use GOMPI_DEBUG=debug"},
	{"display-allocation display-devel-allocation display-devel-map display-diffable-map display-topo", "use --display-map"},
	{"display-comm display-comm-finalize", "use --mca ompi_display_comm mpi_init"},
	{"info", "use gompi info"},
	{"dvm hnp report-uri", "use gompi dvm"},
	{"report-pid", "the shell has the process's id in $!"},
	{"ompi-server nameserver", "names are published within one job, so start both programs as a : b"},
	{"continuous enable-recovery max-restarts with-ft disable-auto-cleanup", "the death of an Open MPI or MPICH rank ends its job"},
	{"forward-signals", "gompi forwards every signal"},
	{"initial-errhandler memory-alloc-kinds pset soft arch file spawn-timeout runtime-options rtos personality uniform-nodes", leaveOut},
	{"do-not-resolve enable-instant-on-support index-argv-by-rank novm use-regexp demux pmi-port pmi_args", leaveOut},
}

// refusedParameters are the starts of the MCA parameters that Open MPI's launcher reads, and no rank does.
var refusedParameters = []refusal{
	{"rmaps hwloc_base_bind hwloc_base_cpu_ hwloc_base_report_bindings hwloc_base_use_hwthreads hwloc_default_", "use --map-by, --rank-by and --bind-to"},
	{"plm", "use --launcher, and ~/.ssh/config for ssh"},
	{"ras orte_default_hostfile prte_default_hostfile", "name the hosts with --host or --hostfile"},
	{"oob", "choose the launcher's network with GOMPI_INTERFACES and GOMPI_PORTS"},
	{"mca_base_env_list", "use -x"},
	{"orte_ prte_ routed odls iof errmgr grpcomm", leaveOut},
}

// sharedParameters are named as the launcher's, but ranks read them too.
var sharedParameters = []string{"orte_base_help_aggregate", "orte_tmpdir_base", "orte_keep_fqdn_hostnames"}

// defaultParameters are the launcher's, with the values that ask for what gompi does anyway.
var defaultParameters = map[string][]string{
	"rmaps_base_oversubscribe":  {"1", "true", "yes"},
	"plm_rsh_no_tree_spawn":     {"1", "true", "yes"},
	"plm_rsh_agent":             {"ssh"},
	"hwloc_base_binding_policy": {"none"},
}

// optionAdvice returns "" for a name that no other launcher has.
func optionAdvice(name string) string {
	return findAdvice(refusedOptions, func(refused string) bool { return refused == name })
}

// parameterAdvice returns "" for an MCA parameter that is honoured by setting its variable.
func parameterAdvice(name, value string) string {
	if slices.Contains(sharedParameters, name) || slices.Contains(defaultParameters[name], strings.ToLower(value)) {
		return ""
	}
	return findAdvice(refusedParameters, func(start string) bool { return strings.HasPrefix(name, start) })
}

func findAdvice(refusals []refusal, matches func(name string) bool) string {
	for _, r := range refusals {
		if slices.ContainsFunc(strings.Fields(r.names), matches) {
			return r.advice
		}
	}
	return ""
}
