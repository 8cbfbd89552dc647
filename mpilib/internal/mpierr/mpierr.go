// Package mpierr declares the classes of error, which every layer of the library
// returns and every binding translates.
package mpierr

import (
	"errors"
	"fmt"
)

// The classes. Package mpi exports them, and says what each means.
var (
	ErrTruncated  = errors.New("message truncated")
	ErrType       = errors.New("element types differ")
	ErrMismatch   = errors.New("ranks disagree on a collective")
	ErrInvalid    = errors.New("invalid argument")
	ErrRankFailed = errors.New("rank failed")
	ErrRevoked    = errors.New("communicator revoked")
	ErrClosed     = errors.New("closed")
	ErrCodec      = errors.New("codec failed")
)

type classError struct{ class, detail error }

func (e *classError) Error() string   { return e.detail.Error() }
func (e *classError) Unwrap() []error { return []error{e.class, e.detail} }

// Errorf is fmt.Errorf for an error that also is class, without class's text.
func Errorf(class error, format string, args ...any) error {
	return &classError{class, fmt.Errorf(format, args...)}
}

// Invalid is Errorf for ErrInvalid.
func Invalid(format string, args ...any) error { return Errorf(ErrInvalid, format, args...) }
