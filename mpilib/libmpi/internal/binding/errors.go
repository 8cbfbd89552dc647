//go:build cgo

package binding

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// An errorClass is the name of one of MPI's. Its number is the ABI's.
type errorClass string

const (
	errArg         errorClass = "MPI_ERR_ARG"
	errBuffer      errorClass = "MPI_ERR_BUFFER"
	errComm        errorClass = "MPI_ERR_COMM"
	errCount       errorClass = "MPI_ERR_COUNT"
	errDims        errorClass = "MPI_ERR_DIMS"
	errErrhandler  errorClass = "MPI_ERR_ERRHANDLER"
	errGroup       errorClass = "MPI_ERR_GROUP"
	errInStatus    errorClass = "MPI_ERR_IN_STATUS"
	errInfo        errorClass = "MPI_ERR_INFO"
	errInfoKey     errorClass = "MPI_ERR_INFO_KEY"
	errInfoNoKey   errorClass = "MPI_ERR_INFO_NOKEY"
	errInfoValue   errorClass = "MPI_ERR_INFO_VALUE"
	errKeyval      errorClass = "MPI_ERR_KEYVAL"
	errNoMem       errorClass = "MPI_ERR_NO_MEM"
	errNotSame     errorClass = "MPI_ERR_NOT_SAME"
	errOp          errorClass = "MPI_ERR_OP"
	errOther       errorClass = "MPI_ERR_OTHER"
	errPending     errorClass = "MPI_ERR_PENDING"
	errProcAborted errorClass = "MPI_ERR_PROC_ABORTED"
	errRank        errorClass = "MPI_ERR_RANK"
	errRequest     errorClass = "MPI_ERR_REQUEST"
	errRoot        errorClass = "MPI_ERR_ROOT"
	errTag         errorClass = "MPI_ERR_TAG"
	errTopology    errorClass = "MPI_ERR_TOPOLOGY"
	errTruncate    errorClass = "MPI_ERR_TRUNCATE"
	errType        errorClass = "MPI_ERR_TYPE"
	errUnsupported errorClass = "MPI_ERR_UNSUPPORTED_OPERATION"
)

func (class errorClass) code() int { return constant(string(class)) }

// A failure is why a call ends early.
type failure struct {
	code int
	err  error
}

func (f *failure) Error() string { return f.err.Error() }
func (f *failure) Unwrap() error { return f.err }

// A fatalError ends the job whatever the error handler, since it unwinds out of the middle of a collective.
type fatalError struct{ error }

// raise ends the call for a mistake of the program's.
func raise(class errorClass, format string, args ...any) {
	panic(&failure{class.code(), mpierr.Invalid(format, args...)})
}

// check ends the call if core has failed.
func (c *Call) check(err error) { c.checkPeer(err, core.NoRank, core.AnyTag) }

// checkPeer is check for a call that has a peer and a tag.
func (c *Call) checkPeer(err error, peer, tag int) {
	if err != nil {
		panic(&failure{classOf(err).code(), c.comm.core.Report(c.name, peer, tag, err)})
	}
}

func classOf(err error) errorClass {
	switch {
	case errors.Is(err, mpierr.ErrTruncated):
		return errTruncate
	case errors.Is(err, mpierr.ErrType):
		return errType
	case errors.Is(err, mpierr.ErrMismatch):
		return errNotSame
	case errors.Is(err, mpierr.ErrInvalid):
		return errArg
	case errors.Is(err, mpierr.ErrRankFailed) && !core.WaitedInVain(err):
		return errProcAborted
	}
	return errOther
}

// A userError is a class or a code that the program has added.
type userError struct {
	class int
	text  string
	codes int // in this class
}

var (
	// userErrors are numbered from MPI_ERR_LASTCODE+1. One that has been removed is nil.
	userErrors []*userError
	// latestErrors has the last message for each code. The library's codes are plain classes.
	latestErrors = map[int]string{}
)

func lastUsedCode() int { return constant("MPI_ERR_LASTCODE") + len(userErrors) }

func findUserError(code int) *userError {
	i := code - constant("MPI_ERR_LASTCODE") - 1
	if i < 0 || i >= len(userErrors) {
		return nil
	}
	return userErrors[i]
}

// className returns the name of a predefined class, or raises an error.
func className(code int) string {
	for name, value := range abi.constants {
		if value == code && (name == "MPI_SUCCESS" || strings.Contains(name, "_ERR_")) {
			return name
		}
	}
	raise(errArg, "%d is not an error code", code)
	return ""
}

// ErrorClass is MPI_Error_class.
func (c *Call) ErrorClass(code int, class Ref) {
	if e := findUserError(code); e != nil {
		class.set(e.class)
		return
	}
	className(code)
	class.set(code)
}

// ErrorString is MPI_Error_string.
func (c *Call) ErrorString(code int, text Text, length Ref) {
	length.set(text.set(describeCode(code), limitOf("MPI_MAX_ERROR_STRING")))
}

func describeCode(code int) string {
	if e := findUserError(code); e != nil {
		return e.text
	}
	if latest, ok := latestErrors[code]; ok {
		return fmt.Sprintf("%s; the latest was %s", className(code), latest)
	}
	return className(code)
}

// AddErrorClass is MPI_Add_error_class.
func (c *Call) AddErrorClass(class Ref) { addUserError(lastUsedCode()+1, class) }

// AddErrorCode is MPI_Add_error_code.
func (c *Call) AddErrorCode(class int, code Ref) {
	if e := findUserError(class); e != nil {
		e.codes++
	} else {
		className(class)
	}
	addUserError(class, code)
}

func addUserError(class int, code Ref) {
	userErrors = append(userErrors, &userError{class: class})
	code.set(lastUsedCode())
	setPredefinedAttribute("MPI_LASTUSEDCODE", lastUsedCode())
}

func getUserError(code int) *userError {
	e := findUserError(code)
	if e == nil {
		raise(errArg, "%d is not a code or a class that the program has added", code)
	}
	return e
}

// AddErrorString is MPI_Add_error_string.
func (c *Call) AddErrorString(code int, text string) { getUserError(code).text = text }

// RemoveErrorString is MPI_Remove_error_string.
func (c *Call) RemoveErrorString(code int) { getUserError(code).text = "" }

// RemoveErrorCode is MPI_Remove_error_code.
func (c *Call) RemoveErrorCode(code int) {
	class := getUserError(code).class
	if class == code {
		raise(errArg, "%d is a class, which MPI_Remove_error_class removes", code)
	}
	removeUserError(code)
	if e := findUserError(class); e != nil {
		e.codes--
	}
}

// RemoveErrorClass is MPI_Remove_error_class.
func (c *Call) RemoveErrorClass(class int) {
	if getUserError(class).class != class {
		raise(errArg, "%d is a code, which MPI_Remove_error_code removes", class)
	}
	removeUserError(class)
}

func removeUserError(code int) {
	e := getUserError(code)
	if e.codes > 0 {
		raise(errArg, "the class %d still has codes; remove them first", code)
	}
	if e.text != "" {
		raise(errArg, "%d still has a string; remove that first", code)
	}
	userErrors[slices.Index(userErrors, e)] = nil
	for len(userErrors) > 0 && userErrors[len(userErrors)-1] == nil {
		userErrors = userErrors[:len(userErrors)-1]
	}
	setPredefinedAttribute("MPI_LASTUSEDCODE", lastUsedCode())
}
