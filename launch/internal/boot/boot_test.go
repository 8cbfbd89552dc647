package boot

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/launchplan"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

func FuzzTicket(f *testing.F) {
	good := ticket{netif.Endpoint{Port: 80, Namespace: "s", Addrs: []netip.Addr{netip.MustParseAddr("fd00::1")}}, hello.Key{1, 2}, 3, time.Minute}
	if got, err := parseTicket(good.encode() + "\n"); err != nil || got.encode() != good.encode() {
		f.Fatalf("a good ticket reads as %v, %v", got, err)
	}
	f.Add(good.encode())
	f.Add("gompi-ticket-1 80/ 00 0 0")
	f.Fuzz(func(t *testing.T, text string) {
		if first, err := parseTicket(text); err == nil {
			if again, err := parseTicket(first.encode()); err != nil || again.encode() != first.encode() {
				t.Errorf("%q does not survive being written and read: %v", text, err)
			}
		}
	})
}

func TestCheckPlan(t *testing.T) {
	serve := func(hosts ...string) launchplan.Command { return launchplan.Command{Hosts: hosts, Argv: []string{"x"}} }
	hosts := []string{"b", "a"}
	if err := checkPlan([]launchplan.Command{serve("a"), serve("b")}, hosts); err != nil {
		t.Error(err)
	}
	for _, bad := range [][]launchplan.Command{nil, {serve("a")}, {serve("a", "b"), serve("b")}, {{Hosts: hosts}}} {
		if checkPlan(bad, hosts) == nil {
			t.Errorf("%v passed", bad)
		}
	}
}

func TestDaemonsAreRecognisedByName(t *testing.T) {
	f := &Daemons{hosts: []string{"n1", "n10.example", "alias"}, Conns: make([]*wire.Conn, 3), sockets: make([]*socket.Conn, 3)}
	commands := []launchplan.Command{{Hosts: f.hosts[:2]}, {Hosts: f.hosts[2:]}}
	for _, step := range []struct {
		command, host int
		name          string
	}{{0, 1, "N10"}, {1, 2, "anything"}, {0, 0, "n1.example"}} {
		a := callback{new(wire.Conn), nil, step.command, []string{"", step.name}}
		if err := f.assign(a, commands); err != nil || f.Conns[step.host] != a.conn {
			t.Errorf("%s: %v", step.name, err)
		}
	}
	if err := f.assign(callback{new(wire.Conn), nil, 0, []string{"n1"}}, commands); err == nil || !strings.Contains(err.Error(), `started on "n1"`) {
		t.Errorf("a second daemon on n1: %v", err)
	}
}
