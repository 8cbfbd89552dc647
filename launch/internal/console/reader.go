package console

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A reader sends one chunk of standard input each time the input rank can take one.
// A failed read ends the input, but not the job, which may never look at it.
type reader struct {
	conn   *wire.Conn
	in     *os.File
	wanted chan struct{}
	failed chan error
	// running is a pipe whose closing ends a wait for input. What comes
	// after the job's end is for the script's next command. It is made on first use.
	running *os.File
}

func newReader(conn *wire.Conn, in *os.File) *reader {
	return &reader{conn: conn, in: in, wanted: make(chan struct{}, 1), failed: make(chan error, 1)}
}

func (r *reader) sendNext() {
	if r.running == nil {
		stopped, running, err := os.Pipe()
		if err != nil {
			r.send(nil, err)
			return
		}
		r.running = running
		go r.run(int32(r.in.Fd()), stopped)
	}
	r.wanted <- struct{}{}
}

func (r *reader) stop() {
	close(r.wanted)
	r.running.Close()
}

func (r *reader) run(fd int32, stopped *os.File) {
	defer stopped.Close()
	typed := isTerminal(r.in) // a terminal that hangs up has ended, not failed
	for range r.wanted {
		if !awaitInput(fd, stopped) {
			return
		}
		data := make([]byte, wire.ChunkSize)
		n, err := io.ReadAtLeast(r.in, data, 1)
		if errors.Is(err, io.EOF) || typed {
			err = nil
		}
		r.send(data[:n], err)
	}
}

func (r *reader) send(data []byte, err error) {
	if err != nil {
		r.failed <- err
	}
	r.conn.Send(&wire.Message{Body: &wire.Message_Input{Input: &wire.Input{Data: data}}})
}

// awaitInput waits until fd can be read, or else stopped can, and reports which.
func awaitInput(fd int32, stopped *os.File) bool {
	if !isReadable(fd) {
		return true // so that the read fails
	}
	for {
		fds := []unix.PollFd{{Fd: fd, Events: unix.POLLIN}, {Fd: int32(stopped.Fd()), Events: unix.POLLIN}}
		_, err := unix.Poll(fds, -1)
		switch {
		case errors.Is(err, unix.EINTR):
		case fds[1].Revents != 0:
			return false
		case inBackground(fd): // a read would stop this process, though the job may never read
			time.Sleep(100 * time.Millisecond)
		default:
			return true
		}
	}
}

func isReadable(fd int32) bool {
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	return flags&unix.O_ACCMODE != unix.O_WRONLY
}

// inBackground reports whether fd is our terminal, and another process group has it.
func inBackground(fd int32) bool {
	foreground, err := unix.IoctlGetUint32(int(fd), unix.TIOCGPGRP)
	return err == nil && int(foreground) != unix.Getpgrp()
}
