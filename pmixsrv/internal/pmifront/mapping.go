package pmifront

import (
	"fmt"
	"hash/fnv"
)

// keyProcessMapping is how a PMI client learns which ranks share a node.
const keyProcessMapping = "PMI_process_mapping"

// mpichSegments names the shared memory that MPICH 5 leaves behind if it is killed. PMI has no way
// to register a file, but the names follow from the store's.
func mpichSegments(store string, node int) []string {
	id := fnv.New32a()
	id.Write([]byte(store))
	suffix := fmt.Sprintf("_%x_%d", id.Sum32(), node)
	return []string{"/dev/shm/mpich_shm" + suffix, "/dev/shm/mpich_vci" + suffix}
}
