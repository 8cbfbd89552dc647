package audit

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// reportOf returns, as its receiver sees it, the report of a rank that has made calls.
func reportOf(rank int32, calls []signature.Signature) *report {
	h := history{digest: signature.Mix(0, engine.WorldID)}
	for i := range calls {
		h.record(&calls[i])
	}
	r := report{reportHeader{Comm: engine.WorldID, Calls: h.calls, Digest: h.digest, Rank: rank}, h.oldestFirst()}
	return decodeReport(r.encode())
}

func TestCompareFindsTheFirstDifference(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		calls := []signature.Signature{{Kind: signature.Bcast}}
		for range r.IntN(historyRuns - 3) {
			calls = append(calls, slices.Repeat([]signature.Signature{{Kind: signature.Bcast, Root: r.Int32N(3)}}, 1+r.IntN(4))...)
		}
		behind := slices.Clone(calls[:1+r.IntN(len(calls))])
		if d := compare(reportOf(1, calls), reportOf(0, behind)); d != nil {
			t.Fatalf("a rank that is merely behind gave %+v", d)
		}
		odd := r.IntN(len(behind))
		behind[odd].Bytes++
		d := compare(reportOf(1, calls), reportOf(0, behind))
		if d == nil || d.call != uint64(odd+1) || d.calls != [2]signature.Signature{behind[odd], calls[odd]} {
			t.Fatalf("a difference in call %d gave %+v", odd+1, d)
		}
	}
}

func TestCompareFindsAForgottenDifference(t *testing.T) {
	var calls []signature.Signature
	for i := range 3 * historyRuns {
		calls = append(calls, signature.Signature{Kind: signature.Bcast, Bytes: int64(i)})
	}
	other := slices.Clone(calls)
	other[5].Root = 1
	if d := compare(reportOf(0, calls), reportOf(1, other)); d == nil || d.call != 0 {
		t.Errorf("different digests gave %+v", d)
	}
	if d := compare(reportOf(0, calls), reportOf(1, []signature.Signature{{Kind: signature.Finalize}})); d == nil || d.call != 0 {
		t.Errorf("a rank that finished long ago gave %+v", d)
	}
	if d := compare(reportOf(0, append(calls, signature.Signature{Kind: signature.Close})), reportOf(1, append(slices.Clone(calls), signature.Signature{Kind: signature.Finalize}))); d != nil {
		t.Errorf("the two ways to close gave %+v", d)
	}
}

func TestFullReportFitsAnActiveMessage(t *testing.T) {
	if n := len((&report{runs: make([]run, historyRuns)}).encode()); n > engine.MaxActive {
		t.Errorf("a report takes %d bytes", n)
	}
}

// Releases that speak one protocol must agree on these bytes, and on the digest in them.
func TestWireVectors(t *testing.T) {
	r := reportOf(3, []signature.Signature{{Kind: signature.Reduce, Op: reduce.Sum, Root: 2, Type: datatype.Type{Code: 14, Size: 8}, Bytes: 32}})
	for want, got := range map[string][]byte{
		"0100000000000000 0100000000000000 6ddf096eeb6c1fc3 03000000" + strings.Repeat("00", 64) + "00" +
			"0100000000000000 05 01 02000000 0e000000 08000000 2000000000000000 0000000000000000": r.encode(),
	} {
		if hex.EncodeToString(got) != strings.ReplaceAll(want, " ", "") {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}

func FuzzDecodeReport(f *testing.F) {
	known := reportOf(0, []signature.Signature{{Kind: signature.Barrier}, {Kind: signature.Barrier}, {Kind: signature.Gather, Bytes: 3}})
	f.Add(known.encode())
	f.Fuzz(func(t *testing.T, payload []byte) {
		r := decodeReport(payload)
		if r == nil {
			return
		}
		if compare(r, r) != nil {
			t.Errorf("%+v disagrees with itself", r)
		}
		if d := compare(r, known); d != nil && d.call != 0 && d.calls[0] == d.calls[1] {
			t.Errorf("%s was found to differ from itself", d.calls[0].Describe())
		}
	})
}
