package pmixfront

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
)

// The keys that say where in its node a rank runs.
const (
	keyCPUSet      = "pmix.cpuset"
	keyLocality    = "pmix.locstr"
	keyPackageRank = "pmix.pkgrank"
)

// localityLevels are the parts of a locality string, in PRRTE's order.
var localityLevels = []struct {
	level hardware.Level
	tag   string
}{
	{hardware.Socket, "SK"}, {hardware.L3, "L3"}, {hardware.L2, "L2"}, {hardware.L1, "L1"},
	{hardware.Core, "CR"}, {hardware.Thread, "HT"}, {hardware.NUMA, "NM"},
}

// readMachine describes all the node's CPUs, since the server may be bound to fewer than its ranks.
func readMachine() hardware.Machine {
	text, _ := os.ReadFile(hardware.Sysfs + "/online") // without it, no rank has a locality
	online, _ := rankset.Parse(strings.TrimSpace(string(text)))
	return hardware.Read(os.DirFS(hardware.Sysfs), online)
}

// localityKeys describes each of a job's ranks on a node, given the CPUs that it may use.
func localityKeys(m hardware.Machine, ranks []int, allowed map[int]*unix.CPUSet) map[int][]pmix.KVal {
	all := m.All()
	keys := map[int][]pmix.KVal{}
	onSocket := map[int]int{}
	for _, rank := range ranks {
		set := allowed[rank]
		if set == nil {
			continue
		}
		cpus := slices.DeleteFunc(slices.Clone(all), func(cpu int) bool { return !set.IsSet(cpu) })
		bound := len(cpus) < len(all)
		if bound {
			keys[rank] = append(keys[rank], kval(keyCPUSet, pmix.String(rankset.Format(cpus))))
		}
		if text := localityText(m, set, bound); text != "" {
			keys[rank] = append(keys[rank], kval(keyLocality, pmix.String(text)))
		}
		if sockets := objectsUsed(m[hardware.Socket], set); len(sockets) == 1 {
			keys[rank] = append(keys[rank], kval(keyPackageRank, pmix.Uint16(uint16(onSocket[sockets[0]]))))
			onSocket[sockets[0]]++
		}
	}
	return keys
}

// localityText lists the objects that a rank runs in, as "SK0:L30:CR2-3". Open MPI takes ranks whose
// lists overlap to share the object, so an unbound rank is only in those that span the whole node.
func localityText(m hardware.Machine, set *unix.CPUSet, bound bool) string {
	var parts []string
	for _, l := range localityLevels {
		used := objectsUsed(m[l.level], set)
		if len(used) == 1 || bound && len(used) > 1 {
			parts = append(parts, l.tag+rankset.Format(used))
		}
	}
	return strings.Join(parts, ":")
}

func objectsUsed(objects []hardware.CPUs, set *unix.CPUSet) (numbers []int) {
	for number, cpus := range objects {
		if slices.ContainsFunc(cpus, set.IsSet) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
