package control

import (
	"fmt"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

func TestBoundJobsTakeTheCoresThatOthersLeave(t *testing.T) {
	c, n := startController(t, 1)
	bound := func() *peer {
		client, conn := newPeer(t)
		go c.Run(conn, &wire.Submit{BindTo: "core", Programs: []*wire.Program{{Argv: [][]byte{[]byte("app")}, Count: 1}}})
		return client
	}
	expectBinding := func(want string) (job uint64) {
		t.Helper()
		m := n[0].next()
		if got := fmt.Sprint(m.GetStart().GetBindings().Hardware()); got != want {
			t.Fatalf("got %v, want a start on CPUs %s", m, want)
		}
		return m.Job
	}

	// A job that binds nothing starts with no question.
	client := submit(t, c, 1)
	n[0].exit(expectBinding("[]"), nil)
	client.expectResult(0)

	client = bound()
	if m := n[0].next(); m.GetMachine() == nil {
		t.Fatalf("got %v, want a request for the machine", m)
	}
	cores := []hardware.CPUs{{4}, {6}}
	n[0].Send(wire.NewMachine(hardware.Machine{hardware.Node: {{4, 6}}, hardware.Core: cores, hardware.Thread: cores}))
	first := expectBinding("[[4]]")
	bound()
	expectBinding("[[6]]")
	n[0].exit(first, nil)
	client.expectResult(0)
	bound()
	expectBinding("[[4]]")
}
