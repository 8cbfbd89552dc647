package engine

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// closedPort is a transport whose peers have all ended.
type closedPort struct{ wire }

func (*closedPort) Dial(context.Context, procid.ID, []byte) error {
	return syscall.ECONNREFUSED
}

// A rank that has finished refuses calls just as a dead one does.
func TestARefusedCallIsAFailureOnlyIfThePeerIsWanted(t *testing.T) {
	for name, test := range map[string]struct {
		use    func(*Comm)
		failed []int
	}{
		"send":           {func(c *Comm) { c.PostSend(User, &datatype.Buffer{}, 1, 0, 0, 0) }, []int{1}},
		"receive":        {func(c *Comm) { c.PostRecv(User, &datatype.Buffer{}, 1, 0); c.e.watch() }, []int{1}},
		"cancelled send": {func(c *Comm) { c.PostSend(User, &datatype.Buffer{}, 1, 0, 0, 0).Cancel(context.Canceled) }, nil},
	} {
		e := New(Config{
			Job: "job", Size: 2,
			Address: func(context.Context, procid.ID, string) ([]byte, error) { return nil, nil },
		})
		e.transports = []transport.Transport{new(closedPort)}
		e.Lock()
		c := e.NewComm(WorldID, 0, FirstPeers(e.config.Size))
		test.use(c)
		e.Unlock()
		e.helpers.Wait()
		if got := c.Failed(); !slices.Equal(got, test.failed) {
			t.Errorf("%s: %v have failed, want %v", name, got, test.failed)
		}
	}
}

func TestAFrameOfUnknownKindEndsTheLink(t *testing.T) {
	for _, kind := range []transport.Kind{withdrawn, kindInvalidate + 1} {
		e := newPair().comms[0].e
		e.Deliver(1, &transport.Header{Kind: kind}, nil)
		if err := e.PeerErr(1); err == nil || !strings.Contains(err.Error(), "unknown kind") {
			t.Errorf("after a frame of kind %d the peer has the error %v", kind, err)
		}
	}
}
