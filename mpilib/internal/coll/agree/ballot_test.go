package agree

import (
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

var example = &ballot{header{Comm: 1, Round: 2, From: 3, To: 4, Kind: propose, Made: true, Value: value{Shrink, true, noRank, 3}}, []int32{5}}

// Releases that speak one protocol must agree on these bytes.
func TestWireVectors(t *testing.T) {
	const want = "0100000000000000 0200000000000000 03000000 04000000 02 01 01 01 ffffffff 03000000 05000000"
	payload := example.encode()
	if hex.EncodeToString(payload) != strings.ReplaceAll(want, " ", "") {
		t.Errorf("got %x, want %s", payload, want)
	}
	if got := decodeBallot(payload); !reflect.DeepEqual(got, example) {
		t.Errorf("decoded %+v, want %+v", got, example)
	}
}

func TestFullBallotFitsAnActiveMessage(t *testing.T) {
	if n := len((&ballot{failed: make([]int32, maxFailedListed)}).encode()); n > engine.MaxActive {
		t.Errorf("a ballot takes %d bytes", n)
	}
}

func FuzzDecodeBallot(f *testing.F) {
	f.Add(example.encode())
	f.Fuzz(func(t *testing.T, payload []byte) {
		if b := decodeBallot(payload); b != nil && (len(b.encode()) != len(payload) || len(b.failed) > maxFailedListed) {
			t.Errorf("accepted %x as %+v", payload, b)
		}
	})
}
