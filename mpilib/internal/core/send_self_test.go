package core

import (
	"bytes"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

func TestALongMessageToSelfArrivesWhileNoCallMakesProgress(t *testing.T) {
	runJob(t, []int{0}, func(c *Comm) {
		sent, got := filled(3*longMessage), make([]byte, 3*longMessage)
		send := c.StartSend("Isend", sent, 0, 0, Standard)
		receive := c.StartRecv("Irecv", &datatype.Buffer{Bytes: got}, 0, 0)
		for !send.Done() || !receive.Done() {
			time.Sleep(time.Millisecond)
		}
		if errs := WaitAll(t.Context(), "WaitAll", []Request{send, receive}, nil); errs != nil || !bytes.Equal(got, sent.Bytes) {
			t.Errorf("got %v, or wrong bytes", errs)
		}
	})
}
