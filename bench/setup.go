package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/bench/internal/suite"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// describeSetup names the hardware and software that a run used.
func describeSetup(o suite.Options) []report.Fact {
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // what cannot be read shows as unknown
	name, family, model := find(cpuinfo, `model name\s*: (.*)`), find(cpuinfo, `cpu family\s*: (.*)`), find(cpuinfo, `model\s*: (.*)`)
	processor := fmt.Sprintf("%s (family %s, model %s), %s, %d CPUs", name, family, model, runtime.GOARCH, runtime.NumCPU())
	if regexp.MustCompile(`\bhypervisor\b`).Match(cpuinfo) {
		processor += " of a virtual machine"
	}
	facts := []report.Fact{
		{Name: "Processor", Value: processor},
		{Name: "Linux", Value: version("uname", "-r")},
		{Name: "Slurm", Value: version(testcluster.SlurmPrefix()+"/sbin/slurmd", "-V")},
		{Name: "Compilers", Value: runtime.Version() + ", cc " + version("cc", "-dumpfullversion")},
	}
	for _, p := range o.SelectedPeers() {
		facts = append(facts, report.Fact{Name: p.Name, Value: string(p.Family) + " " + version(p.Launcher, "--version")})
	}
	if o.Baseline != "" {
		facts = append(facts, report.Fact{Name: "Baseline", Value: o.Baseline})
	}
	if settings := gompiSettings(); len(settings) > 0 {
		facts = append(facts, report.Fact{Name: "Settings", Value: fmt.Sprint(settings)})
	}
	return append(facts, report.Fact{Name: "Date", Value: time.Now().Format(time.DateOnly)})
}

func version(program string, args ...string) string {
	out, _ := exec.Command(program, args...).Output() // a failure shows as unknown
	return find(out, `(\d+\.\d+(?:\.\d+)?)`)
}

func find(text []byte, pattern string) string {
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}
