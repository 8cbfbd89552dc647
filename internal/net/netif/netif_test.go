package netif

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/settings"
)

func identity(rank int) procid.ID {
	return procid.ID{Job: "j", Rank: rank}
}

func config(rank int) Config {
	return Config{Self: hello.New(hello.Rank, identity(rank), "n1"), Key: hello.Key{1}, Settings: settings.Defaults(), Loopback: true}
}

func listen(t *testing.T, c Config) *Listener {
	t.Helper()
	l, err := Listen(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

// assertConnects dials rank 0 from rank 1, and checks that the connection is the next one accepted.
func assertConnects(t *testing.T, l *Listener, at Endpoint) {
	t.Helper()
	dialed, err := Dial(t.Context(), config(1), at, hello.Rank, identity(0))
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(dialed, "ping")
	dialed.Close()
	accepted, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()
	if got, err := io.ReadAll(accepted); string(got) != "ping" || accepted.Peer.Role != hello.Rank || accepted.Peer.ID != identity(1) {
		t.Errorf("accepted %v, which sent %q, %v", accepted.Peer, got, err)
	}
}

// sibling listens on another loopback address, at the same port as l.
func sibling(t *testing.T, l *Listener, host string) *net.TCPListener {
	t.Helper()
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(host), l.Endpoint().Port)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return socket
}

func endpoint(t *testing.T, l *Listener, hosts string) Endpoint {
	t.Helper()
	e, err := ParseEndpoint(fmt.Sprintf("%d/elsewhere/%s", l.Endpoint().Port, hosts))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestTheRealPeerWinsTheRace(t *testing.T) {
	l := listen(t, config(0))
	sibling(t, l, "127.0.0.2") // never answers
	other, err := Serve(sibling(t, l, "127.0.0.3"), config(7))
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	assertConnects(t, l, endpoint(t, l, "127.0.0.2/127.0.0.3/127.0.0.4/127.0.0.1"))

	_, err = Dial(t.Context(), config(1), endpoint(t, l, "127.0.0.3/127.0.0.4"), hello.Rank, identity(0))
	want := fmt.Sprintf("no address leads to it (127.0.0.3:%d: it leads to rank 7 on n1, 127.0.0.4:%[1]d: connection refused)", l.Endpoint().Port)
	if err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestStrangersDoNotGetInOrInTheWay(t *testing.T) {
	l := listen(t, config(0))
	stranger := config(1)
	stranger.Key = hello.NewKey()
	if _, err := Dial(t.Context(), stranger, l.Endpoint(), hello.Rank, identity(0)); !errors.Is(err, hello.ErrWrongKey) {
		t.Errorf("a dial with the wrong key gave %v", err)
	}
	var first net.Conn
	for i := range handshakeLimit() + 10 {
		idle, err := net.Dial("tcp", l.socket.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer idle.Close()
		if i == 0 {
			first = idle
		}
	}
	assertConnects(t, l, l.Endpoint())
	if said, err := io.ReadAll(first); len(said) > 0 || err != nil {
		t.Errorf("the oldest idle connection read %q, %v; want it closed", said, err)
	}
}

func TestADroppedHandshakeIsDialledAgain(t *testing.T) {
	socket, err := Bind(true, settings.Ports{})
	if err != nil {
		t.Fatal(err)
	}
	dialed := make(chan error, 1)
	go func() {
		at := Endpoint{Port: socket.Addr().(*net.TCPAddr).AddrPort().Port(), Addrs: []netip.Addr{loopback4}}
		conn, err := Dial(t.Context(), config(1), at, hello.Rank, identity(0))
		if err == nil {
			conn.Close()
		}
		dialed <- err
	}()
	dropped, err := socket.Accept()
	if err != nil {
		t.Fatal(err)
	}
	l, err := Serve(socket, config(0))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	dropped.Close()
	if err := <-dialed; err != nil {
		t.Error(err)
	}
}

func TestADeadlineGivesTheContextsCause(t *testing.T) {
	cause := errors.New("out of patience")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, cause)
	defer cancel()
	l := listen(t, config(0))
	sibling(t, l, "127.0.0.2") // never answers
	if _, err := Dial(ctx, config(1), endpoint(t, l, "127.0.0.2"), hello.Rank, identity(0)); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestAFullPortRangeIsNamed(t *testing.T) {
	port := listen(t, config(0)).Endpoint().Port
	_, err := Bind(true, settings.Ports{First: port, Last: port})
	if want := fmt.Sprintf("every port in GOMPI_PORTS=%d-%[1]d is in use; widen the range", port); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func FuzzParseEndpoint(f *testing.F) {
	f.Add("4000/abc/10.0.0.1/fd00::1")
	f.Add("4000/")
	f.Add("1/s" + strings.Repeat("/10.0.0.1", maxAddresses+1))
	f.Fuzz(func(t *testing.T, text string) {
		e, err := ParseEndpoint(text)
		if err != nil {
			return
		}
		if again, err := ParseEndpoint(e.String()); err != nil || !reflect.DeepEqual(again, e) || len(e.Addrs) > maxAddresses {
			t.Errorf("%q came back as %v, %v", text, again, err)
		}
	})
}

func TestAHostsDescriptionIsAdoptedWhole(t *testing.T) {
	own := DescribeHost()
	defer AdoptHost(own)
	synctest.Test(t, func(t *testing.T) { // whose clock stands still, so the listing cannot expire
		const other = "stack eth0 10.1.2.3/24 ib0 fd00::5/64"
		AdoptHost(other)
		for _, unreadable := range []string{"", "second eth0", "second eth0 10.1.2.3", " eth0 10.9.9.9/8"} {
			AdoptHost(unreadable)
			if DescribeHost() != other {
				t.Errorf("after %q the host is %q", unreadable, DescribeHost())
			}
		}
	})
}

func TestTakeGetsProvedConnections(t *testing.T) {
	c := config(0)
	c.Take = func(conn *Conn) {
		defer conn.Close()
		if err := conn.Answer([]byte("yes")); err != nil {
			t.Error(err)
		}
	}
	conn, err := Dial(t.Context(), config(1), listen(t, c).Endpoint(), hello.Rank, identity(0))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got, err := io.ReadAll(conn); string(got) != "yes" {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestOnlyAClosedListenerOfThisNamespaceIsVacant(t *testing.T) {
	for _, loopback := range []bool{true, false} {
		c := config(0)
		c.Loopback = loopback
		l := listen(t, c)
		here, elsewhere := l.Endpoint(), l.Endpoint()
		elsewhere.Namespace = "another"
		if here.Vacant() {
			t.Error("an open listener is vacant")
		}
		assertConnects(t, l, here)
		l.Close()
		if !here.Vacant() || elsewhere.Vacant() {
			t.Errorf("once closed it is vacant here: %v, and in another namespace: %v", here.Vacant(), elsewhere.Vacant())
		}
	}
}
