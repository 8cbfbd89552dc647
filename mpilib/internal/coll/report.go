package coll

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
	Void   bool     // the communicator is revoked or has lost a rank, so histories may differ
}

func (r *report) encode() []byte { return encodeList(&r.reportHeader, r.runs) }

// decodeReport returns nil for a malformed report.
func decodeReport(payload []byte) *report {
	r := new(report)
	var ok bool
	if r.runs, ok = decodeList[run](payload, &r.reportHeader, historyRuns); !ok || len(r.runs) == 0 {
		return nil
	}
	var previous uint64
	for _, run := range r.runs {
		if run.First <= previous || run.First > r.Calls {
			return nil
		}
		previous = run.First
	}
	return r
}

// final reports whether the history ends with the communicator's closing.
func (r *report) final() bool {
	return len(r.runs) > 0 && r.runs[len(r.runs)-1].comparable().Kind == Close
}

// A disagreement is the first call that two histories are known to differ in.
type disagreement struct {
	call  uint64 // 0 if it is older than one of them remembers
	sides [2]*report
	calls [2]Signature
}

// compare returns where a and b disagree, or nil if they are not known to.
func compare(a, b *report) *disagreement {
	if a.Void || b.Void || len(a.runs) == 0 || len(b.runs) == 0 {
		return nil
	}
	if a.Rank > b.Rank {
		a, b = b, a
	}
	d := &disagreement{sides: [2]*report{a, b}}
	x, y := a.runs, b.runs
	for call := max(x[0].First, y[0].First); call <= min(a.Calls, b.Calls); {
		var xEnd, yEnd uint64
		x, xEnd = seek(x, call, a.Calls)
		y, yEnd = seek(y, call, b.Calls)
		if x[0].comparable() != y[0].comparable() {
			d.call, d.calls = call, [2]Signature{x[0].Signature, y[0].Signature}
			return d
		}
		if min(xEnd, yEnd) == min(a.Calls, b.Calls) {
			break
		}
		call = min(xEnd, yEnd) + 1
	}
	if a.Calls == b.Calls && a.Digest != b.Digest || a.final() && a.Calls < b.Calls || b.final() && b.Calls < a.Calls {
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
