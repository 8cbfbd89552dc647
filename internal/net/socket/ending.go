package socket

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// HungUp reports whether err means that the other end has closed or died. Which of these
// errors that gives depends on what it had left unread.
func HungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE)
}

// Interruptibly runs step, and closes conn if that fails or ctx ends first.
func Interruptibly(ctx context.Context, conn io.Closer, step func() error) error {
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := step()
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
	}
	return err
}
