// Package console is the user's end of a job. It submits the job to a
// controller, then prints its output in whole lines, feeds it standard input
// and forwards signals until the exit code arrives. It knows nothing of hosts.
package console

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/gompi-hpc/gompi/launch/internal/thrift"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// ErrLost means that the controller went away before the job ended.
var ErrLost = errors.New("the connection to the controller was lost")

// Run submits a job over conn and returns its exit code.
func Run(conn *wire.Conn, submit *wire.Submit, tag bool) (int, error) {
	stopped := make(chan struct{}, 1)
	thrift.CollectRarely()
	signals := make(chan os.Signal, 8)
	// With SIGPIPE caught, a closed output is an error from Write, and the job is ended in order.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	for _, sig := range forwarded {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	conn.Send(&wire.Message{Body: &wire.Message_Submit{Submit: submit}})
	go forwardSignals(conn, signals, stopped)

	wanted := make(chan struct{}, 1)
	go forwardInput(conn, wanted)

	out := newPrinter(os.Stdout, os.Stderr, tag)
	out.interactive = isTerminal(os.Stdin) || isTerminal(os.Stdout)
	out.shared = sameFile(os.Stdout, os.Stderr)
	out.onError = func(err error) { conn.Send(outputFailure(err)) }
	for {
		m, err := conn.Receive()
		if err != nil {
			_ = out.close()
			return 1, ErrLost
		}
		switch body := m.Body.(type) {
		case *wire.Message_Output:
			out.print(body.Output)
			conn.Send(&wire.Message{Body: &wire.Message_OutputTaken{OutputTaken: &wire.Taken{Node: body.Output.Node}}})
		case *wire.Message_Notice:
			out.notice(body.Notice.Text)
		case *wire.Message_InputTaken:
			wanted <- struct{}{}
		case *wire.Message_Signal:
			select {
			case stopped <- struct{}{}:
			default:
			}
		case *wire.Message_Result:
			return result(int(body.Result.Code), out.close())
		}
	}
}

// outputFailure ends a job whose output has nowhere to go; result says why.
func outputFailure(err error) *wire.Message {
	if errors.Is(err, syscall.EPIPE) {
		return wire.NewFailure(0, 128+int(syscall.SIGPIPE), "")
	}
	return wire.NewFailure(0, 1, "")
}

func result(code int, writeErr error) (int, error) {
	if writeErr == nil || errors.Is(writeErr, syscall.EPIPE) {
		return code, nil
	}
	return 1, fmt.Errorf("the job's output is incomplete: %w", writeErr)
}

var forwarded = []os.Signal{
	syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT,
}

// repeatTime tells a second request to end from one that was delivered twice,
// as timeout(1) does by signalling both the process and its group.
const repeatTime = 200 * time.Millisecond

func forwardSignals(conn *wire.Conn, signals <-chan os.Signal, stopped <-chan struct{}) {
	var firstEnd time.Time
	for received := range signals {
		sig, _ := received.(syscall.Signal)
		switch {
		case sig == syscall.SIGTSTP:
			conn.Send(wire.NewSignal(0, syscall.SIGSTOP))
			select {
			case <-stopped:
			case <-time.After(time.Second):
			}
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		case sig != syscall.SIGINT && sig != syscall.SIGTERM:
			conn.Send(wire.NewSignal(0, sig))
		case firstEnd.IsZero():
			firstEnd = time.Now()
			conn.Send(wire.NewSignal(0, sig))
		case time.Since(firstEnd) > repeatTime:
			conn.Send(wire.NewFailure(0, 128+int(sig), ""))
			// A reader that has stalled could otherwise keep this process for ever.
			signal.Reset(syscall.SIGINT, syscall.SIGTERM)
		}
	}
}

// forwardInput sends one chunk of standard input each time rank 0 can take one.
func forwardInput(conn *wire.Conn, wanted <-chan struct{}) {
	for range wanted {
		awaitTerminal(os.Stdin)
		data := make([]byte, wire.ChunkSize)
		n, _ := io.ReadAtLeast(os.Stdin, data, 1)
		conn.Send(&wire.Message{Body: &wire.Message_Input{Input: &wire.Input{Data: data[:n]}}})
	}
}

// awaitTerminal waits until f, if it is our terminal, has input for us. A read
// from the background would stop this process, though the job may never read.
func awaitTerminal(f *os.File) {
	for {
		if _, err := unix.IoctlGetUint32(int(f.Fd()), unix.TIOCGPGRP); err != nil {
			return
		}
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(f.Fd()), Events: unix.POLLIN}}, -1)
		if foreground, _ := unix.IoctlGetUint32(int(f.Fd()), unix.TIOCGPGRP); ready > 0 && int(foreground) == unix.Getpgrp() {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func sameFile(a, b *os.File) bool {
	x, errX := a.Stat()
	y, errY := b.Stat()
	return errX == nil && errY == nil && os.SameFile(x, y)
}
