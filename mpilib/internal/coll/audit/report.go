package audit

import (
	"encoding/binary"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A report is a copy of one rank's history. On the wire it is the header and
// then the runs, little-endian and without padding.
type report struct {
	reportHeader
	runs []run // oldest first
}

type reportHeader struct {
	Comm   uint64
	Calls  uint64
	Digest uint64
	Rank   int32    // whose history this is
	Host   [64]byte // padded with zeros
	Broken bool     // the communicator is revoked or has lost a rank, so ranks may close it at different points
}

func (r *report) encode() []byte {
	payload := make([]byte, 0, binary.Size(&r.reportHeader)+len(r.runs)*runSize)
	payload, _ = binary.Append(payload, binary.LittleEndian, &r.reportHeader) // it has a fixed size
	for i := range r.runs {
		payload = r.runs[i].appendTo(payload)
	}
	return payload
}

// runSize is the bytes of a run on the wire. Runs are coded field by field,
// since reflection would take longer than the short collectives that they stand for.
const runSize = 38

func (r *run) appendTo(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, r.First)
	b = append(b, byte(r.Kind), byte(r.Op))
	b = binary.LittleEndian.AppendUint32(b, uint32(r.Root))
	b = binary.LittleEndian.AppendUint32(b, r.Type.Code)
	b = binary.LittleEndian.AppendUint32(b, r.Type.Size)
	b = binary.LittleEndian.AppendUint64(b, uint64(r.Bytes))
	return binary.LittleEndian.AppendUint64(b, r.Detail)
}

func (r *run) decode(b *[runSize]byte) {
	r.First = binary.LittleEndian.Uint64(b[0:])
	r.Kind = signature.Kind(b[8])
	r.Op = reduce.ID(b[9])
	r.Root = int32(binary.LittleEndian.Uint32(b[10:]))
	r.Type.Code = binary.LittleEndian.Uint32(b[14:])
	r.Type.Size = binary.LittleEndian.Uint32(b[18:])
	r.Bytes = int64(binary.LittleEndian.Uint64(b[22:]))
	r.Detail = binary.LittleEndian.Uint64(b[30:])
}

// decodeReport returns nil for a malformed report.
func decodeReport(payload []byte) *report {
	r := new(report)
	n, err := binary.Decode(payload, binary.LittleEndian, &r.reportHeader)
	if err != nil {
		return nil
	}
	list := payload[n:]
	if len(list) == 0 || len(list)%runSize != 0 || len(list) > historyRuns*runSize {
		return nil
	}
	r.runs = make([]run, len(list)/runSize)
	var previous uint64
	for i := range r.runs {
		run := &r.runs[i]
		run.decode((*[runSize]byte)(list[i*runSize:]))
		if run.First <= previous || run.First > r.Calls {
			return nil
		}
		previous = run.First
	}
	return r
}

// final reports whether the history ends with the communicator's closing.
func (r *report) final() bool {
	return len(r.runs) > 0 && r.runs[len(r.runs)-1].Normal().Kind == signature.Close
}

// collectives returns the number of calls, not counting the closing.
func (r *report) collectives() uint64 {
	if r.final() {
		return r.Calls - 1
	}
	return r.Calls
}

// required returns the number of calls that the other ranks must match.
func (r *report) required() uint64 {
	if r.Broken {
		return r.collectives()
	}
	return r.Calls
}

// covers reports whether r, which is longer, holds all of earlier's calls after the given one.
func (r *report) covers(earlier *report, after uint64) bool {
	return r.runs[0].First <= max(earlier.runs[0].First, after+1)
}

// A disagreement is the first call that two histories are known to differ in.
type disagreement struct {
	call  uint64 // 0 if it is older than one of them remembers
	sides [2]*report
	calls [2]signature.Signature
}

// skipper returns the side that skipped the call, or -1.
func (d *disagreement) skipper() int {
	return slices.IndexFunc(d.calls[:], func(s signature.Signature) bool { return s.Kind == signature.Skipped })
}

// compare returns where a and b disagree, or nil if they are not known to. The
// calls made before a communicator broke must agree like any others.
func compare(a, b *report) *disagreement {
	if len(a.runs) == 0 || len(b.runs) == 0 {
		return nil
	}
	if a.Rank > b.Rank {
		a, b = b, a
	}
	d := &disagreement{sides: [2]*report{a, b}}
	x, y := a.runs, b.runs
	broken, last := a.Broken || b.Broken, min(a.Calls, b.Calls)
	if broken {
		last = min(a.collectives(), b.collectives())
	}
	for call := max(x[0].First, y[0].First); call <= last; {
		var xEnd, yEnd uint64
		x, xEnd = seek(x, call, a.Calls)
		y, yEnd = seek(y, call, b.Calls)
		if x[0].Signature != y[0].Signature && !signature.Agree(x[0].Signature, y[0].Signature) {
			d.call, d.calls = call, [2]signature.Signature{x[0].Signature, y[0].Signature}
			return d
		}
		if min(xEnd, yEnd) >= last {
			break
		}
		call = min(xEnd, yEnd) + 1
	}
	sameLength := a.Calls == b.Calls && (!broken || a.final() == b.final())
	closedEarly := a.final() && a.Calls < b.Calls || b.final() && b.Calls < a.Calls
	if sameLength && a.Digest != b.Digest || closedEarly && !broken {
		return d
	}
	return nil
}

// seek drops the runs before the one that holds call, and returns that one's last call.
func seek(runs []run, call, calls uint64) ([]run, uint64) {
	for len(runs) > 1 && runs[1].First <= call {
		runs = runs[1:]
	}
	if len(runs) > 1 {
		return runs, runs[1].First - 1
	}
	return runs, calls
}
