package place

import (
	"fmt"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// Report returns what --display-map and --report-bindings print, as one text for each host and option.
func (pl *Placement) Report(pool []Host, p Policy) []string {
	if !p.DisplayMap && !p.ReportBindings {
		return nil
	}
	var maps, bindings []string
	for i, host := range pool {
		if len(pl.Ranks[i]) == 0 {
			continue
		}
		mapLines := []string{fmt.Sprintf("gompi: %s has %s and %s", host.Name, plural(host.Slots, "slot"), plural(len(pl.Ranks[i]), "rank"))}
		var bindingLines []string
		for j, binding := range pl.describeBindings(i, host.Machine) {
			rank := pl.Ranks[i][j]
			mapLines = append(mapLines, fmt.Sprintf("  rank %d of program %d is %s", rank, pl.programOf(rank), binding))
			bindingLines = append(bindingLines, fmt.Sprintf("gompi: rank %d on %s is %s", rank, host.Name, binding))
		}
		if p.DisplayMap {
			maps = append(maps, strings.Join(mapLines, "\n"))
		}
		if p.ReportBindings {
			bindings = append(bindings, strings.Join(bindingLines, "\n"))
		}
	}
	return append(maps, bindings...)
}

// describeBindings gives logical sockets and cores, as the options take them, and the kernel's CPUs.
func (pl *Placement) describeBindings(host int, machine hardware.Machine) []string {
	sockets, cores := machine.Numbers(hardware.Socket), machine.Numbers(hardware.Core)
	texts := make([]string, len(pl.Ranks[host]))
	for i := range texts {
		texts[i] = "not bound"
	}
	for i, cpus := range pl.CPUs[host] {
		texts[i] = fmt.Sprintf("bound to socket %s, core %s, CPU %s", formatObjects(cpus, sockets), formatObjects(cpus, cores), rankset.Format(cpus))
	}
	return texts
}

func formatObjects(cpus hardware.CPUs, numbers map[int]int) string {
	var objects []int
	for _, cpu := range cpus {
		objects = append(objects, numbers[cpu])
	}
	return rankset.Format(objects)
}
