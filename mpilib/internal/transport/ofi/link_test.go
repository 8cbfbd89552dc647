//go:build linux && cgo

package ofi

import (
	"testing"

	"github.com/gompi-hpc/gompi/internal/net/libfabric"
)

func TestALinkFailsOnlyIfNothingMovesBetweenReports(t *testing.T) {
	for name, test := range map[string]struct {
		between func(l *link) (received uint32)
		fails   bool
	}{
		"frames arrive":                    {func(l *link) uint32 { l.sent += 2; return l.sent - 1 }, false},
		"no frame arrives":                 {func(l *link) uint32 { l.sent++; return 0 }, true},
		"pieces end":                       {func(l *link) uint32 { l.pieces, l.pieceEnded = 1, true; return 0 }, false},
		"no piece ends":                    {func(l *link) uint32 { l.pieces = 1; return 0 }, true},
		"frames arrive, but no piece ends": {func(l *link) uint32 { l.pieces = 1; l.sent++; return l.sent }, true},
	} {
		tr := &Transport{endpoint: new(libfabric.Endpoint)}
		tr.guards = make([]byte, 1)
		l := &link{welcomed: true, tried: true}
		for range 2 * reviews {
			received := test.between(l)
			if l.mayBeStuck() {
				tr.onReport(l, received)
			}
		}
		if failed := l.failure != nil; failed != test.fails {
			t.Errorf("when %s, the link has the failure %v", name, l.failure)
		}
	}
}
