// Package console is the user's end of a job. It submits the job to a
// controller, then prints its output in whole lines, feeds it standard input
// and forwards signals until the exit code arrives. It knows nothing of hosts.
//
// A console in a batch script may be killed before its job ends. It then lends its
// streams to the controller's process, where Serve relays them, and keeps only the signals.
package console

import (
	"errors"
	"fmt"

	"github.com/gompi-hpc/gompi/internal/net/framed"
	"github.com/gompi-hpc/gompi/launch/internal/tuning"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// ErrLost means that the controller went away before the job ended.
var ErrLost = errors.New("the connection to the controller was lost")

// Run submits a job over conn and returns its exit code. An error
// with the code says that some of the job's input or output was lost.
func Run(conn *wire.Conn, submit *wire.Submit) (int, error) {
	tuning.ReduceCollections()
	signals := catchSignals(conn)
	conn.Send(&wire.Message{Body: &wire.Message_Submit{Submit: submit}})
	signals.start()
	return Own().relay(conn, submit, func(m *wire.Message) {
		switch body := m.Body.(type) {
		case *wire.Message_Signal:
			signals.ranksStopped()
		case *wire.Message_Failure:
			signals.endJob(int(body.Failure.Code))
		}
	})
}

// Serve stands between a console and its controller until their job ends, even if the
// console goes. It relays the streams that the console has lent, and closes them.
func Serve(console, controller *wire.Conn, lent Streams, submit *wire.Submit) {
	defer console.Close()
	defer controller.Close()
	gone := make(chan struct{})
	go func() {
		for {
			m, err := console.Receive()
			if err != nil {
				close(gone)
				controller.Send(&wire.Message{Body: &wire.Message_Detach{Detach: &wire.Detach{}}})
				return
			}
			controller.Send(m)
		}
	}()

	code, err := lent.relay(controller, submit, console.Send)
	result := &wire.Result{Code: int32(code)}
	if err != nil {
		result.Error = []byte(err.Error())
		select {
		case <-gone:
			fmt.Fprintln(lent.Err, "gompi:", err)
		default:
		}
	}
	lent.Close() // a pipe must end with the console
	if !errors.Is(err, ErrLost) {
		console.Send(&wire.Message{Body: &wire.Message_Result{Result: result}})
	}
}

func lostError(cause error) error {
	if errors.Is(cause, framed.ErrTooLarge) {
		return fmt.Errorf("cannot run the job: %w; shorten its arguments, environment or list of hosts", cause)
	}
	return ErrLost
}
