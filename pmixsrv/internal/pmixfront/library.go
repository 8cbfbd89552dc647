package pmixfront

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// No library says which it is, so the server tells by the keys that it commits.

// Open MPI's keys for its transports end in its own major and minor version.
var openMPIKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:btl|mtl)\.\w+\.(\d+\.\d+)$`) })

// committedLibrary returns nil for a plain PMIx program, which can share a job with anything.
func committedLibrary(values []pmix.KVal, libpmix string) *wire.Library {
	var found *wire.Library
	for _, kv := range values {
		if match := openMPIKey().FindStringSubmatch(kv.Key); match != nil {
			return &wire.Library{Family: "Open MPI", Version: match[1], Description: fmt.Sprintf("Open MPI %s (%s)", match[1], libpmix)}
		}
		if strings.HasPrefix(kv.Key, "pml.") {
			found = &wire.Library{Family: "Open MPI", Description: fmt.Sprintf("Open MPI (%s)", libpmix)}
		}
	}
	return found
}
