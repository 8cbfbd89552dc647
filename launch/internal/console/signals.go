package console

import (
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/launch/internal/signals"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// exitSignalled, plus a signal, is the shell's exit code for it.
const exitSignalled = 128

// repeatTime tells a second request to end from one that was delivered twice,
// as timeout(1) does by signalling both the process and its group.
const repeatTime = 200 * time.Millisecond

// A signalRelay passes this process's signals to the job.
type signalRelay struct {
	conn       *wire.Conn
	inSlurm    bool
	caught     chan os.Signal
	stopped    chan struct{}
	terminated atomic.Bool // SIGTERM came inside a Slurm job
}

func catchSignals(conn *wire.Conn) *signalRelay {
	jobControl := []os.Signal{syscall.SIGTSTP, syscall.SIGCONT}
	r := &signalRelay{
		conn: conn, inSlurm: signals.InSlurmJob(),
		caught: make(chan os.Signal, len(signals.ForRanks)+len(jobControl)), stopped: make(chan struct{}, 1),
	}
	// With SIGPIPE caught, a closed output is an error from Write, and the job is ended in order.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	r.catch(slices.Concat(signals.Common, jobControl))
	return r
}

func (r *signalRelay) catch(forwarded []os.Signal) {
	for _, sig := range forwarded {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(r.caught, sig)
		}
	}
}

// start catches the rare signals too, and relays all. Each costs a round
// trip to a thread of the runtime, so this is done while the ranks start.
func (r *signalRelay) start() {
	r.catch(signals.Rare)
	signals.NotifyReserved(r.caught)
	if !Own().HasTerminal() { // or else it is about a window that the ranks do not have
		r.catch([]os.Signal{syscall.SIGWINCH})
	}
	go r.run()
}

func (r *signalRelay) run() {
	var firstEnd time.Time
	for received := range r.caught {
		sig, _ := received.(syscall.Signal)
		switch {
		case sig == syscall.SIGTSTP:
			r.suspend()
		case sig == syscall.SIGTERM && r.inSlurm:
			// A warning may have come before this one. Slurm does the killing, after KillWait.
			r.terminated.Store(true)
			r.conn.Send(wire.NewSignal(0, sig))
		case sig != syscall.SIGINT && sig != syscall.SIGTERM:
			r.conn.Send(wire.NewSignal(0, sig))
		case firstEnd.IsZero():
			firstEnd = time.Now()
			r.conn.Send(wire.NewSignal(0, sig))
		case time.Since(firstEnd) > repeatTime:
			r.conn.Send(wire.NewFailure(0, exitSignalled+int(sig), ""))
			// A reader that has stalled could otherwise keep this process for ever.
			signal.Reset(syscall.SIGINT, syscall.SIGTERM)
		}
	}
}

// suspend stops the ranks and then this process.
func (r *signalRelay) suspend() {
	r.conn.Send(wire.NewSignal(0, syscall.SIGSTOP))
	select {
	case <-r.stopped:
	case <-time.After(time.Second):
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
}

// ranksStopped is called when the daemons have echoed SIGSTOP.
func (r *signalRelay) ranksStopped() {
	select {
	case r.stopped <- struct{}{}:
	default:
	}
}

// endJob kills a job whose output has nowhere to go. It spares one that Slurm is
// ending: the same SIGTERM kills the tee in "gompi run | tee", while the ranks save their work.
func (r *signalRelay) endJob(code int) {
	var wait time.Duration
	if r.inSlurm {
		wait = grace.SignalHold
	}
	time.AfterFunc(wait, func() {
		if !r.terminated.Load() {
			r.conn.Send(wire.NewFailure(0, code, ""))
		}
	})
}
