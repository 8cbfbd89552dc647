package wire

import (
	"encoding/json"
	"fmt"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
)

// Values is the format of PMIx values inside messages.
var Values = pmix.Format{Dialect: pmix.V41}

// MaxKeptData is how many bytes the head keeps for the nodes that have left.
const MaxKeptData = 64 << 20

// OutOfMemory is the cause of a rank that the kernel has killed. The head tells it from a cancellation.
const OutOfMemory = "ran out of memory and the kernel killed it; ask for more with --mem"

// InspectService is the topic under which a server passes on a request of gompi inspect.
const InspectService = "inspect"

// ParseRanks reads a set that one of the step's own processes wrote.
func ParseRanks(text string) []int {
	ranks, _ := rankset.Parse(text)
	return ranks
}

// FenceKey is a FenceID that can be compared. It tells a rank's consecutive fences apart.
type FenceKey struct {
	Signature uint64
	Sequence  uint32
}

// ID returns the key for a message.
func (k FenceKey) ID() *FenceID { return &FenceID{Signature: k.Signature, Sequence: k.Sequence} }

// Key returns the comparable form of id, which may be nil.
func (id *FenceID) Key() FenceKey { return FenceKey{id.GetSignature(), id.GetSequence()} }

// FaultKind is the kind of fault that an ending is, if it is one.
func (e *Ending) FaultKind() Fault_Kind {
	if e.ExitCode == 128+int32(syscall.SIGKILL) {
		return Fault_KILLED
	}
	return Fault_DIED
}

// Refuse returns the error of a rank's request that fails.
func Refuse(status pmix.Status, format string, args ...any) error {
	return &pmix.Refusal{Status: status, Reason: steplog.Printable(fmt.Sprintf(format, args...))}
}

// Refusal is the reply to another node's request that fails.
func Refusal(status pmix.Status, reason string) *Reply {
	return &Reply{Status: int32(status), Text: steplog.Printable(reason)}
}

// UnknownRequest is the reply to a request of a later release.
func UnknownRequest() *Reply {
	return Refusal(pmix.StatusUnsupported, "another node runs an older gompi, which lacks this request")
}

// Err returns nil unless r is a refusal.
func (r *Reply) Err() error {
	if r.Status == 0 {
		return nil
	}
	return &pmix.Refusal{Status: pmix.Status(r.Status), Reason: r.Text}
}

// KeepEvent adds m to the few events that are kept for ranks which register late.
// The head's own events have no source, and are not kept: they are soon out of date.
func KeepEvent(kept []*Event, m *Event) []*Event {
	const maxEvents, maxBytes = 64, 64 << 10
	if m.Source == nil || len(m.Event) > maxBytes {
		return kept
	}
	return append(kept[max(len(kept)+1-maxEvents, 0):], m)
}

// Summary reads the reply to a Survey. A refusal holds no ranks.
func (r *Reply) Summary() (summary stall.Summary) {
	if json.Unmarshal(r.Payload, &summary) != nil {
		return nil
	}
	return summary
}
