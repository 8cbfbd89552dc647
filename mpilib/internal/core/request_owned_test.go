package core

import (
	"errors"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

func TestStartAllEndsWithItsLastPart(t *testing.T) {
	runJob(t, []int{0}, func(c *Comm) {
		manual := c.StartManual("Manual")
		in := &datatype.Buffer{Bytes: make([]byte, 8)}
		all := c.StartAll("All", c.StartRecv("Irecv", in, AnySource, AnyTag), Request{}, manual, c.StartSend("Isend", filled(5), 0, 3, Standard))
		if all.Ready() {
			t.Error("it is complete before one of its parts")
		}
		manual.Complete(nil)
		status, err := all.Wait(t.Context(), "Wait")
		if err != nil || status.Source != 0 || status.Tag != 3 || status.Bytes != 5 {
			t.Errorf("got %+v and %v", status, err)
		}
		mustComplete(t, c.StartAll("None"))
	})
}

func TestStartAllGivesTheErrorOfAPart(t *testing.T) {
	runJob(t, []int{0}, func(c *Comm) {
		fails := c.StartFunc("Func", func() error { return mpierr.Invalid("no") })
		if _, err := c.StartAll("All", Request{}, fails).Wait(t.Context(), "Wait"); err == nil || !errors.Is(err, mpierr.ErrInvalid) {
			t.Errorf("got %v", err)
		}
	})
}
