package head

import "github.com/gompi-hpc/gompi/pmixsrv/internal/wire"

// Two MPI libraries in one job get through wire-up and then hang or crash. No library says
// which it is, so each server tells by what it can see, and the head compares.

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
		known = known || other.Description == l.Description
		if !compatible(l, other) {
			a, b := l, other
			if a.Proc.Rank > b.Proc.Rank {
				a, b = b, a
			}
			h.judge.Fault(&wire.Fault{Text: mixedLibrariesText(h.describeProc(a.Proc), a, h.describeProc(b.Proc), b), ExitCode: 1})
			return
		}
	}
	if !known {
		h.libraries[key] = append(h.libraries[key], l)
		h.summarizer.noteLibrary(l)
	}
}

// usesGo reports whether a job has run on gompi's library, whose ranks watch for stalls themselves.
func (h *Head) usesGo(job uint32) bool {
	for key, libraries := range h.libraries {
		if key[0] == job && libraries[0].Family == "gompi" {
			return true
		}
	}
	return false
}
