//go:build linux && cgo

package ofi

import (
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/net/libfabric"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
	"github.com/gompi-hpc/gompi/test/fabrics"
)

func TestConformanceOnEachProvider(t *testing.T) {
	usual := append([]fabrics.Config{fabrics.RxM2, fabrics.RxD2, fabrics.Sockets2}, fabrics.Strict...)
	fabrics.Each(t, fabrics.Selected(usual...), func(t *testing.T, c fabrics.Config) {
		endpoint := transporttest.Open(t, Driver, 1)[0].Transport.(*Transport).endpoint
		if got := endpoint.Choice; got.Provider.Name != c.Provider || got.Version[:2] != string(c.Release[:2]) || !endpoint.RMA {
			t.Fatalf("the transport uses %v, and can read and write there: %v", got, endpoint.RMA)
		}
		if domain := endpoint.Choice.Provider.Domain; !slices.Contains([]string{"lo", "strict0", "rxe0"}, domain) {
			t.Fatalf("a job on one node uses the interface %s", domain)
		}
		transporttest.Run(t, Driver, nil)
	})
}

// The stranger has another key, but knows all else. With the token it gets through, which shows that nothing else stops it.
func TestOnlyTheTokenLetsAFrameIn(t *testing.T) {
	fabrics.Each(t, fabrics.Selected(fabrics.StrictVerbs), func(t *testing.T, _ fabrics.Config) {
		ranks := transporttest.Star(t, Driver, 2)
		transporttest.Connect(ranks[0], ranks[1])
		victim, stranger := ranks[0].Transport.(*Transport), transporttest.Open(t, Driver, 2)[1].Transport.(*Transport)
		address, err := stranger.endpoint.Insert(victim.endpoint.Name)
		if err != nil {
			t.Fatal(err)
		}
		poll := func() {
			stranger.pollFabric()
			victim.Poll()
		}
		forge := func(token uint64, payload string) {
			l := &link{address: address, token: token, sent: victim.links.Get(1).received}
			h := transport.Header{Kind: transporttest.Whole, Length: uint32(len(payload))}
			for stranger.send(l, &h, []byte(payload)) != nil {
				poll()
			}
		}
		for _, token := range []uint64{0, stranger.token, ranks[1].Transport.(*Transport).token, victim.token ^ 1, victim.token ^ 1<<63} {
			forge(token, "without the token")
		}
		forge(victim.token, "with it")
		for len(ranks[0].Frames[1]) == 0 && len(ranks[0].Losses) == 0 {
			poll()
		}
		if got := string(ranks[0].Payloads(1)); got != "with it" || len(ranks[0].Losses) > 0 {
			t.Errorf("the rank received %q, and lost %v", got, ranks[0].Losses)
		}
	})
}

// Closing the endpoint would abort the process on this provider.
func TestAnEndpointThatCannotBeEnabledIsAnError(t *testing.T) {
	fabrics.Each(t, []fabrics.Config{fabrics.RxM2}, func(t *testing.T, _ fabrics.Config) {
		t.Setenv("FI_TCP_IFACE", "missing0")
		if _, err := libfabric.Open(libfabric.Wanted{Loopback: true}); err == nil || !strings.Contains(err.Error(), "fi_enable") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnEmptyProviderVariableIsNamed(t *testing.T) {
	fabrics.Each(t, []fabrics.Config{fabrics.RxM1, fabrics.RxM2}, func(t *testing.T, _ fabrics.Config) {
		t.Setenv("FI_PROVIDER", "")
		if _, err := libfabric.Choose(libfabric.Wanted{Loopback: true}); err == nil || !strings.Contains(err.Error(), "FI_PROVIDER is set but empty") {
			t.Errorf("got %v", err)
		}
	})
}

// The stand-in never ends a read from a peer that is not polled.
func TestATransferThatNeverEndsNamesItsPeersNode(t *testing.T) {
	fabrics.Each(t, []fabrics.Config{fabrics.StrictVerbs}, func(t *testing.T, _ fabrics.Config) {
		o, failure := newOffer(t), make(chan error)
		o.reader.config.Fail = func(err error) { failure <- err }
		read := o.beginRead()
		o.post()
		o.reader.Disconnect(0, false)
		for read.Calls == 0 {
			o.reader.Poll()
			o.reader.born = o.reader.born.Add(-waitAfterLoss)
		}
		if err := <-failure; !strings.HasPrefix(err.Error(), "lost rank 0 on n1 in mid-transfer") {
			t.Errorf("the job ends with: %v", err)
		}
	})
}
