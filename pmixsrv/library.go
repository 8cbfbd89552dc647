package pmixsrv

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Two MPI libraries in one job get through wire-up and then hang or crash. No library says
// which it is, so the server tells by what it can see, and the head compares.

var (
	// Open MPI's keys for its transports end in its own major and minor version.
	openMPIKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:btl|mtl)\.\w+\.(\d+\.\d+)$`) })
	mpiObject  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^libmpi(?:ch)?\.so\.([\d.]+)$`) })
)

func goLibrary(a pmix.Announcement) *wire.Library {
	return &wire.Library{
		Family: "gompi", OldestProtocol: a.ProtocolMin, NewestProtocol: a.ProtocolMax,
		Description: printable(fmt.Sprintf("gompi %s (protocol %s)", a.Release, protocolRange(a.ProtocolMin, a.ProtocolMax))),
	}
}

func protocolRange(oldest, newest uint32) string {
	if oldest == newest {
		return fmt.Sprint(oldest)
	}
	return fmt.Sprintf("%d-%d", oldest, newest)
}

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

// pmiLibrary describes a PMI client, given the files that it has mapped.
func pmiLibrary(protocol string, files []string) *wire.Library {
	for _, file := range files {
		if match := mpiObject().FindStringSubmatch(filepath.Base(file)); match != nil {
			description := fmt.Sprintf("MPICH or a derivative (%s, %s)", match[0], protocol)
			return &wire.Library{Family: "PMI", Version: match[1], Description: description}
		}
	}
	return &wire.Library{Family: "PMI", Description: fmt.Sprintf("MPICH or another %s client", protocol)}
}

// declare tells the head of a library, once for each node.
func (p *proc) declare(l *wire.Library) {
	p.library, l.Proc, l.Run = l.Description, p.id(), p.run
	if key := fmt.Sprint(p.job.id, p.run, l.Description); !p.server.libraries[key] {
		p.server.libraries[key] = true
		p.logf(debug, "uses %s", l.Description)
		p.server.tellHead(&wire.Message{Body: &wire.Message_Library{Library: l}})
	}
}

func compatible(a, b *wire.Library) bool {
	return a.Family == b.Family && (a.Version == b.Version || a.Version == "" || b.Version == "") &&
		max(a.OldestProtocol, b.OldestProtocol) <= min(a.NewestProtocol, b.NewestProtocol)
}

// checkLibrary compares a library with the others of the same job and run.
func (h *Head) checkLibrary(l *wire.Library) {
	key, known := [2]uint32{l.Proc.GetJob(), l.Run}, false
	if !h.hasRank(l.Proc) {
		return
	}
	for _, other := range h.libraries[key] {
		if known = known || other.Description == l.Description; !compatible(l, other) {
			a, b := l, other
			if a.Proc.Rank > b.Proc.Rank {
				a, b = b, a
			}
			h.raise(&wire.Fault{Text: mixedLibrariesText(h.describeProc(a.Proc), a, h.describeProc(b.Proc), b), ExitCode: 1})
			return
		}
	}
	if !known {
		h.libraries[key] = append(h.libraries[key], l)
	}
}
