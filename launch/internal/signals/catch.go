package signals

import (
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
)

// Catch returns the signals that are meant for the ranks.
func Catch() <-chan os.Signal {
	caught := make(chan os.Signal, len(ForRanks))
	signal.Notify(caught, slices.Concat(Common, Rare, []os.Signal{syscall.SIGWINCH})...)
	NotifyReserved(caught)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // if ignored, it would stay so in the ranks
	return caught
}

// NotifyReserved is signal.Notify for the signals that Go's runtime keeps. A process has one such
// channel. Where they cannot be caught, they do what they do to any Go program.
func NotifyReserved(caught chan<- os.Signal) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return
	}
	for _, sig := range reserved {
		number, _ := sig.(syscall.Signal)
		_ = goruntime.DivertSignal(number, pipe[1])
	}
	go func() {
		numbers := os.NewFile(uintptr(pipe[0]), "signals")
		var number [1]byte
		for {
			if _, err := numbers.Read(number[:]); err != nil {
				return
			}
			caught <- syscall.Signal(number[0])
		}
	}()
}

// Forward sends each caught signal to child. It does not return.
func Forward(caught <-chan os.Signal, child *os.Process) {
	for sig := range caught {
		_ = child.Signal(sig)
	}
}
