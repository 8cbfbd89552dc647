//go:build cgo

package binding

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

const (
	errAccess             errorClass = "MPI_ERR_ACCESS"
	errAmode              errorClass = "MPI_ERR_AMODE"
	errBadFile            errorClass = "MPI_ERR_BAD_FILE"
	errConversion         errorClass = "MPI_ERR_CONVERSION"
	errDupDatarep         errorClass = "MPI_ERR_DUP_DATAREP"
	errFile               errorClass = "MPI_ERR_FILE"
	errFileExists         errorClass = "MPI_ERR_FILE_EXISTS"
	errFileInUse          errorClass = "MPI_ERR_FILE_IN_USE"
	errIO                 errorClass = "MPI_ERR_IO"
	errNoSpace            errorClass = "MPI_ERR_NO_SPACE"
	errNoSuchFile         errorClass = "MPI_ERR_NO_SUCH_FILE"
	errQuota              errorClass = "MPI_ERR_QUOTA"
	errReadOnly           errorClass = "MPI_ERR_READ_ONLY"
	errUnsupportedDatarep errorClass = "MPI_ERR_UNSUPPORTED_DATAREP"
)

const forFiles objectKind = "files"

var errnoClasses = map[syscall.Errno]errorClass{
	syscall.EACCES: errAccess, syscall.EPERM: errAccess,
	syscall.ENAMETOOLONG: errBadFile, syscall.ENOTDIR: errBadFile, syscall.EISDIR: errBadFile, syscall.ELOOP: errBadFile,
	syscall.EFAULT: errBuffer,
	syscall.EEXIST: errFileExists,
	syscall.EBUSY:  errFileInUse, syscall.ETXTBSY: errFileInUse,
	syscall.ENOSPC: errNoSpace,
	syscall.ENOENT: errNoSuchFile,
	syscall.EDQUOT: errQuota,
	syscall.EROFS:  errReadOnly,
}

// fileFailure gives a class to an error of core's. It touches no state.
func fileFailure(err error) *failure {
	if own, ok := errors.AsType[*failure](err); ok {
		return own
	}
	class := classOf(err)
	if class == errOther || class == errArg { // the mistake was in another rank's arguments
		errno, _ := errors.AsType[syscall.Errno](err)
		class = cmp.Or(errnoClasses[errno], errIO)
	}
	return &failure{class.code(), err}
}

// checkFile ends the call if core has failed. comm names any rank that is to blame.
func (c *Call) checkFile(comm *core.Comm, err error) {
	if err == nil {
		return
	}
	failed := *fileFailure(err)
	if _, ofSystem := errors.AsType[syscall.Errno](err); !ofSystem {
		failed.err = comm.Report(c.name, core.NoRank, core.AnyTag, failed.err)
	}
	panic(&failed)
}

// onFile runs a call of core, and checks it.
func (c *Call) onFile(f *file, call func() error) {
	var err error
	unlocked(func() { err = call() })
	c.checkFile(f.core.Comm(), err)
}

// askFile is onFile for a call that returns a size or a position.
func (c *Call) askFile(f *file, call func() (int64, error)) int {
	var answer int64
	c.onFile(f, func() (err error) {
		answer, err = call()
		return err
	})
	return int(answer)
}

// mistakeIn returns what the checks of a collective raise, so that the other ranks can hear of it. A fatal error tells them anyway.
func (c *Call) mistakeIn(checks func()) error {
	if c.errhandler().fatal {
		checks()
		return nil
	}
	return raisedBy(checks)
}

// raisedBy runs steps, and returns the *failure with which they end early, if they do.
func raisedBy(steps func()) (err error) {
	defer func() {
		value := recover()
		if failed, ok := value.(*failure); ok {
			err = failed
		} else if value != nil {
			panic(value)
		}
	}()
	steps()
	return nil
}

// warnOfLostData prints a file's first failure to write, unless the program has chosen a handler. By
// default the error is only returned, and many programs never look. Rank 0 speaks for a collective.
func (f *file) warnOfLostData(call string, collective bool, err error) {
	echoes := collective && f.core.Comm().Rank() != 0
	if err == nil || hasMode(f.amode, "RDONLY") || f.errhandlerIsSet || f.warned || echoes {
		return
	}
	f.warned = true
	described := session.Describe(call, core.NoRank, core.AnyTag, inCWords{causeOf(err)})
	fmt.Fprintf(os.Stderr, "%v; %s may lack data, and the job goes on, as it does by default after an error on a file\n", described, f.name)
}

// fileOrNull is [Call.file] that accepts MPI_FILE_NULL.
func (c *Call) fileOrNull(h Handle) *file {
	if h != files.null {
		return c.file(h)
	}
	return &nullFile
}

// FileCreateErrhandler is MPI_File_create_errhandler.
func (c *Call) FileCreateErrhandler(function Address, handle Ref) {
	createErrhandler(forFiles, function, handle)
}

// FileSetErrhandler is MPI_File_set_errhandler.
func (c *Call) FileSetErrhandler(h, handle Handle) {
	f := c.fileOrNull(h)
	f.errhandler = errhandlerFor(forFiles, handle)
	f.errhandlerIsSet = true
}

// FileGetErrhandler is MPI_File_get_errhandler.
func (c *Call) FileGetErrhandler(h Handle, handle Ref) {
	c.fileOrNull(h).handOutErrhandler(handle)
}

// FileCallErrhandler is MPI_File_call_errhandler.
func (c *Call) FileCallErrhandler(h Handle, code int) {
	c.callErrhandler(&c.fileOrNull(h).errorTarget, code)
}
