package console

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// Streams are a job's standard streams.
type Streams struct{ In, Out, Err *os.File }

// Own returns this process's streams.
func Own() Streams { return Streams{os.Stdin, os.Stdout, os.Stderr} }

// HasTerminal reports whether any of the streams is a terminal.
func (s Streams) HasTerminal() bool {
	return isTerminal(s.In) || isTerminal(s.Out) || isTerminal(s.Err)
}

// Close closes all three.
func (s Streams) Close() {
	s.In.Close()
	s.Out.Close()
	s.Err.Close()
}

// relay serves the streams of the job on conn, and returns its exit code. It gives other the
// messages that are not about streams, and a Failure if the output cannot be written.
func (s Streams) relay(conn *wire.Conn, submit *wire.Submit, other func(*wire.Message)) (int, error) {
	in := newReader(conn, s.In)
	defer in.stop()
	out := newPrinter(s.Out, s.Err, submit.TagOutput)
	out.inputRank = submit.Streams.GetInputRank()
	out.interactive = isTerminal(s.In) || isTerminal(s.Out)
	out.shared = sameFile(s.Out, s.Err)
	out.onError = func(err error) { other(wire.NewFailure(0, outputFailureCode(err), "")) }
	files := newRankFiles(submit, out.onError)
	for {
		m, err := conn.Receive()
		if err != nil {
			_, _ = out.close(), files.close()
			return 1, lostError(err)
		}
		switch body := m.Body.(type) {
		case *wire.Message_Start:
			files.create(body.Start.Size)
		case *wire.Message_Output:
			if files.takes(body.Output) {
				files.print(body.Output)
			}
			if !files.takes(body.Output) || submit.Streams.CopyToConsole {
				out.print(body.Output)
			}
			conn.Send(&wire.Message{Body: &wire.Message_OutputTaken{OutputTaken: &wire.Taken{Node: body.Output.Node}}})
		case *wire.Message_Notice:
			out.notice(body.Notice.Text)
		case *wire.Message_InputTaken:
			in.sendNext()
		case *wire.Message_Result:
			outputErr := cmp.Or(out.close(), files.close(), flush(s.Out), flush(s.Err))
			return result(body.Result, in.failed, outputErr)
		default:
			other(m)
		}
	}
}

// flush returns the write errors that a network file system reports only on close.
func flush(f *os.File) error {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("dup", err)
	}
	return os.NewSyscallError("close", unix.Close(fd))
}

func outputFailureCode(err error) int {
	if errors.Is(err, syscall.EPIPE) {
		return exitSignalled + int(syscall.SIGPIPE)
	}
	return 1
}

func result(r *wire.Result, inputErr <-chan error, outputErr error) (int, error) {
	code := int(r.Code)
	if len(r.Error) > 0 {
		return code, errors.New(string(r.Error))
	}
	if outputErr != nil {
		return cmp.Or(code, outputFailureCode(outputErr)), fmt.Errorf("the job's output is incomplete: %w", outputErr)
	}
	select {
	case err := <-inputErr:
		return cmp.Or(code, 1), fmt.Errorf("the job's input is incomplete: %w; if it needs none, use --stdin none", err)
	default:
		return code, nil
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func sameFile(a, b *os.File) bool {
	x, errX := a.Stat()
	y, errY := b.Stat()
	return errX == nil && errY == nil && os.SameFile(x, y)
}
