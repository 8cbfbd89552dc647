package sampler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
)

var (
	errNoEntries  = errors.New("no MPI calls can be found: the library is stripped and static, or has been replaced")
	errFileServer = errors.New("the file system does not answer")
)

var startingCalls = unwind.Select(startsCommunication)

// entryPoints returns the addresses at which a process can start to communicate, the commonest first.
// These are the calls that it imports, or all if that cannot be told, as with dlsym or a static MPI.
func entryPoints(process *unwind.Process) ([]uint64, error) {
	objects := process.Objects()
	imported := map[string]bool{}
	for _, object := range objects {
		if isProgram(object) {
			for _, symbol := range process.Imports(object, startingCalls) {
				imported[symbol] = true
			}
		}
	}
	unanswered := process.Unanswered()
	all := len(imported) == 0 || len(unanswered) > 0
	libraries := slices.DeleteFunc(slices.Clone(objects), func(object string) bool { return !isMPI(object) })
	if len(libraries) == 0 {
		libraries = objects[:min(len(objects), 1)] // MPI is linked into the program
	}
	order := map[uint64]int{}
	for _, library := range libraries {
		for symbol, address := range process.Exports(library, startingCalls) {
			if all || imported[symbol] {
				order[address] = rarity(symbol)
			}
		}
	}
	if i := slices.IndexFunc(unanswered, isMPI); i >= 0 {
		return nil, fmt.Errorf("%w for %s", errFileServer, cut(unanswered[i]))
	}
	if len(order) == 0 {
		return nil, errNoEntries
	}
	byRarity := func(a, b uint64) int { return cmp.Or(cmp.Compare(order[a], order[b]), cmp.Compare(a, b)) }
	return slices.SortedFunc(maps.Keys(order), byRarity), nil
}
