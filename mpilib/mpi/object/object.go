// Package object sends arbitrary Go values between ranks: strings, maps,
// pointers and whatever else a codec can encode.
//
// Wrap a communicator with [New], then call the functions here as you would
// their namesakes in package mpi. Values are encoded with [encoding/gob] unless
// [Codec] says otherwise, and none may exceed the [Limit]. A value that one
// rank cannot encode is an error on the ranks that expect it too, never a wait.
// [Map] spreads calls of a function over the ranks as they become free.
//
// Encoding costs microseconds and a copy, so send numbers with package mpi.
// What arrives is a copy as the codec makes it: gob drops unexported fields,
// does not keep shared pointers shared, may turn an empty slice or a pointer to
// zero into nil, and cannot follow a cycle.
package object

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// Errors that the calls of this package wrap, besides those of package mpi.
var (
	// ErrTooLarge means that an encoded value exceeds the [Limit].
	ErrTooLarge = errors.New("encoded value is too large")
	// ErrCodec means that a value could not be encoded or decoded. It is a program
	// error, which ends the job unless it is given to [mpi.ExpectErrors].
	ErrCodec = mpierr.ErrCodec
)

const defaultLimit = 64 << 20

// A Comm is a communicator with a codec and a size limit. It shares the tags of
// the communicator that it wraps, and needs no closing.
type Comm struct {
	c         *mpi.Comm
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
	limit     int
	err       error // in the options
}

// An Option changes how values travel. Every rank must give the same ones.
type Option struct{ apply func(*Comm) }

// Codec replaces gob with a pair of functions such as [encoding/json.Marshal]
// and [encoding/json.Unmarshal].
func Codec(marshal func(v any) ([]byte, error), unmarshal func(data []byte, v any) error) Option {
	return Option{func(c *Comm) {
		c.marshal, c.unmarshal = marshal, unmarshal
		if marshal == nil || unmarshal == nil {
			c.err = fmt.Errorf("Codec needs both marshal and unmarshal: %w", mpi.ErrInvalid)
		}
	}}
}

// Limit sets the size in bytes of the largest encoded value that a rank sends
// or accepts. It is checked before any memory is allocated for a value. The
// default is 64 MiB.
func Limit(bytes int) Option {
	return Option{func(c *Comm) {
		c.limit = bytes
		if bytes < 1 {
			c.err = fmt.Errorf("Limit is %d; it must be at least 1: %w", bytes, mpi.ErrInvalid)
		}
	}}
}

// New wraps c. It involves no other rank, and mistakes in opts surface in the
// first call.
func New(c *mpi.Comm, opts ...Option) *Comm {
	wrapped := &Comm{c: c, limit: defaultLimit}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(wrapped)
		}
	}
	return wrapped
}

// Send sends v to rank to. If v cannot be sent, the matching [Recv] fails too.
func Send[T any](ctx context.Context, c *Comm, v T, to, tag int) error {
	frame, err := encode(c, v)
	if sendErr := mpi.Send(ctx, c.c, frame, to, tag); sendErr != nil {
		return sendErr
	}
	return c.wrap("Send", err)
}

// Recv receives a value from rank from. The status counts one element, or none
// if from is [mpi.NoRank]. A value that is refused is still consumed.
func Recv[T any](ctx context.Context, c *Comm, from, tag int) (v T, status mpi.Status, err error) {
	frame, status, err := c.recvFrame(ctx, from, tag)
	if err != nil || from == mpi.NoRank {
		return v, status, err
	}
	status.Count = 1
	v, err = decode[T](c, frame, status.Source)
	return v, status, c.wrap("Recv", err)
}

// recvFrame returns the next frame, or one that says that it was too large.
func (c *Comm) recvFrame(ctx context.Context, from, tag int) ([]byte, mpi.Status, error) {
	message, err := c.c.Claim(ctx, from, tag)
	status := message.Status()
	if err != nil {
		return nil, status, err
	}
	if c.exceeds(status.Count) {
		if err := message.Discard(); err != nil {
			return nil, status, err
		}
		return failureFrame(c.tooLarge(status.Count - 1)), status, nil
	}
	frame := make([]byte, status.Count)
	_, err = message.Recv(ctx, mpi.Slice(frame))
	return frame, status, err
}

// wait finishes a later step of a call, and cancels it if ctx ends. A blocking
// call would not start if ctx had ended since the step before, which would leave
// the collective half done.
func wait(ctx context.Context, request mpi.Request) error {
	defer context.AfterFunc(ctx, request.Cancel)()
	_, err := request.Wait(context.WithoutCancel(ctx))
	return err
}

// A frame is one byte that says what follows, then an encoded value or the text
// of an error.
const (
	frameValue = iota
	frameTooLarge
	frameCodec
	frameInvalid
	frameOther

	maxErrorText = 1000
)

var errorKinds = [...]error{frameTooLarge: ErrTooLarge, frameCodec: ErrCodec, frameInvalid: mpi.ErrInvalid, frameOther: nil}

// exceeds reports whether a frame of the given size must not be allocated.
func (c *Comm) exceeds(size int) bool { return size-1 > max(c.limit, maxErrorText) }

func (c *Comm) tooLarge(size int) error {
	return fmt.Errorf("%w: %d bytes, and the limit is %d; raise it with object.Limit", ErrTooLarge, size, c.limit)
}

// box lets gob carry what it refuses at the top level, such as a nil pointer.
type box[T any] struct{ Value T }

// encode always returns a frame: that of the error, if there is one.
func encode[T any](c *Comm, v T) ([]byte, error) {
	frame := bytes.NewBuffer([]byte{frameValue})
	var err error
	switch {
	case c.err != nil:
		return c.refuse(c.err), c.err
	case c.marshal == nil:
		err = gob.NewEncoder(frame).Encode(&box[T]{v})
	default:
		var data []byte
		data, err = c.marshal(v)
		frame.Write(data)
	}
	if err != nil {
		err = fmt.Errorf("%w to encode a %T: %w", ErrCodec, v, err)
	} else if size := frame.Len() - 1; size > c.limit {
		err = c.tooLarge(size)
	}
	if err != nil {
		return c.refuse(err), err
	}
	return frame.Bytes(), nil
}

// refuse returns the frame of this rank's own error. It records the error at
// once, since a failure of the call's communication would hide it.
func (c *Comm) refuse(err error) []byte {
	c.record("object", err)
	return failureFrame(err)
}

// record tells the session's policy of a program error that package mpi has not seen.
func (c *Comm) record(op string, err error) {
	if errors.Is(err, ErrCodec) || errors.Is(err, mpi.ErrInvalid) {
		_ = (*core.Comm)(c.c).Report(op, mpi.NoRank, mpi.AnyTag, err)
	}
}

func failureFrame(err error) []byte {
	kind, text := byte(frameOther), err.Error()
	switch {
	case errors.Is(err, ErrTooLarge):
		kind = frameTooLarge
	case errors.Is(err, ErrCodec):
		kind = frameCodec
	case errors.Is(err, mpi.ErrInvalid):
		kind = frameInvalid
	}
	return append([]byte{kind}, text[:min(len(text), maxErrorText)]...)
}

// frameError returns the error that a frame from the given rank carries, if any.
func frameError(frame []byte, rank int) error {
	if len(frame) == 0 || frame[0] > frameOther {
		return fmt.Errorf("%w: the message from rank %d was not sent by package object", ErrCodec, rank)
	}
	if frame[0] == frameValue {
		return nil
	}
	return &remoteError{fmt.Sprintf("from rank %d: %s", rank, frame[1:]), errorKinds[frame[0]]}
}

type remoteError struct {
	text string
	kind error
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.kind }

func decode[T any](c *Comm, frame []byte, rank int) (T, error) {
	var b box[T]
	if c.err != nil {
		return b.Value, c.err
	}
	err := frameError(frame, rank)
	switch {
	case err != nil:
		return b.Value, err
	case len(frame)-1 > c.limit:
		return b.Value, fmt.Errorf("from rank %d: %w", rank, c.tooLarge(len(frame)-1))
	case c.unmarshal == nil:
		err = gob.NewDecoder(bytes.NewReader(frame[1:])).Decode(&b)
	default:
		err = c.unmarshal(frame[1:], &b.Value)
	}
	if err != nil {
		var zero T
		return zero, fmt.Errorf("%w to decode a %T from rank %d: %w", ErrCodec, zero, rank, err)
	}
	return b.Value, nil
}

// wrap names the call in its error, and records a program error.
func (c *Comm) wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	c.record("object."+op, err)
	return fmt.Errorf("object.%s: %w", op, err)
}
