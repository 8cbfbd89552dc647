package slurmplugin

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
)

// leavingServer has no rank left, and stays in Close until the test lets it go.
type leavingServer struct {
	signalled chan syscall.Signal
	mayClose  chan struct{}
}

func (s leavingServer) Signalled(sig syscall.Signal) { s.signalled <- sig }

func (s leavingServer) Close() { <-s.mayClose }

func (leavingServer) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

// scancel signals a step's processes one by one. Without the signal, the head would report the cancelled ranks as killed.
func TestASignalAfterTheLastRanksDeathReachesTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := leavingServer{make(chan syscall.Signal, 1), make(chan struct{})}
		defer close(server.mayClose)
		signals := make(chan os.Signal, 1)
		defer close(signals)
		go closeWhenDone(server, new(statuses), signals, nil)
		synctest.Wait()
		signals <- syscall.SIGTERM
		synctest.Wait()
		if len(server.signalled) == 0 {
			t.Error("the server did not hear of the signal while it was leaving")
		}
	})
}
