package core

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/tcp"
)

// third is a transport that neither the engine nor this package knows: TCP under another name.
type third struct {
	transport.Transport
	transport.Engine
}

var framesOverThird atomic.Int64

func init() {
	transport.Register(transport.Driver{Name: "third", Reach: transport.OwnJob, Open: openThird})
}

func openThird(engine transport.Engine, config transport.Config) (_ transport.Transport, err error) {
	t := &third{Engine: engine}
	t.Transport, err = tcp.Driver.Open(t, config)
	return t, err
}

func (*third) Name() string { return "third" }

func (t *third) Attach(_ transport.Transport, id procid.ID, install func(int)) bool {
	return t.Engine.Attach(t, id, install)
}

func (t *third) Deliver(peer int, h *transport.Header, payload []byte) {
	if string(payload) == "counted" {
		framesOverThird.Add(1)
	}
	t.Engine.Deliver(peer, h, payload)
}

func TestARegisteredTransportIsUsedOnlyWhereItIsNamed(t *testing.T) {
	// Rank 0 sends to a rank on its node, and to one on another.
	for list, want := range map[string]int64{"shm,third": 1, "tcp,third,shm": 1, "third": 2, "^shm": 0, "": 0} {
		chosen, err := settings.Load([]string{"GOMPI_CONF=/dev/null", "GOMPI_TRANSPORT=" + list})
		if err != nil {
			t.Fatal(err)
		}
		job := NewInProcessJob([]int{0, 0, 1})
		job.settings = chosen
		framesOverThird.Store(0)
		runRanks(t, job, 3, func(c *Comm) {
			b := &datatype.Buffer{Bytes: []byte("counted")}
			if c.Rank() != 0 {
				_, err := c.Recv(t.Context(), "Recv", b, 0, 0)
				check(t, err)
				return
			}
			check(t, c.Send(t.Context(), "Send", b, 1, 0, Standard))
			check(t, c.Send(t.Context(), "Send", b, 2, 0, Standard))
		})
		if got := framesOverThird.Load(); got != want {
			t.Errorf("with %q it carried %d messages, want %d", list, got, want)
		}
	}
}

func TestATransportThatIsNotInTheProgramIsAnError(t *testing.T) {
	job := NewInProcessJob([]int{0})
	job.settings.Transports = []string{"absent"}
	_, err := Open(t.Context(), Config{Policy: returnErrors{}, InProcess: job})
	if err == nil || !strings.Contains(err.Error(), "names absent, but the program was built without it") {
		t.Errorf("got %v", err)
	}
}
