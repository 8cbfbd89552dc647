//go:build linux && cgo

// Package libfabric loads libfabric at run time, chooses a provider, and opens a reliable endpoint on it.
//
// [Providers] and [Choose] only look. [Open] gives an [Endpoint], whose operations are
// posted with a [Context] and come back from [Endpoint.Completions]. The library stays
// loaded, and is left none of the process's signal handlers.
//
// The package orders nothing, pins nothing, and knows no peer but by its address.
package libfabric

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter -Werror
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "libfabric.h"
*/
import "C"

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"
)

// library is what is known once loading has been tried.
var library struct {
	sync.Mutex
	tried   bool
	err     error
	version string
	// mayCache is set if something else loaded it first, and so with its cache of registrations on.
	mayCache bool
}

// forced is the environment in which the library starts.
var forced = map[string]string{
	// The cache does not see Go give pages back, and would then move data through the wrong ones.
	"FI_MR_CACHE_MAX_COUNT": "0",
	// These keep two providers' libraries from taking signals even for a moment.
	"IPATH_NO_BACKTRACE": "1",
	"HFI_NO_BACKTRACE":   "1",
}

// withLibrary runs f with the library loaded, and with the variables of defaults that are not set.
// Providers start inside such calls, so afterwards it undoes their changes to signal handlers.
func withLibrary(defaults map[string]string, f func() error) error {
	library.Lock()
	defer library.Unlock()
	var handlers C.struct_handlers
	C.save_handlers(&handlers)
	defer C.restore_handlers(&handlers)
	for name, value := range forced {
		defer setVariable(name, value, true)()
	}
	for name, value := range defaults {
		defer setVariable(name, value, false)()
	}
	if !library.tried {
		library.tried = true
		library.err = load()
	}
	if library.err != nil {
		return library.err
	}
	return f()
}

func load() error {
	runtime.LockOSThread() // the loader's reason belongs to the thread
	defer runtime.UnlockOSThread()
	library.mayCache = bool(C.library_is_loaded()) && !cacheWasOff
	if reason := C.load_library(); reason != nil {
		return fmt.Errorf("cannot load libfabric: %s; install it, or add its folder to LD_LIBRARY_PATH", C.GoString(reason))
	}
	version := C.library_version()
	major, minor := version>>16, version&0xffff
	library.version = fmt.Sprintf("%d.%d", major, minor)
	if major == 1 && minor < 17 {
		return fmt.Errorf("libfabric %s is too old: 1.17 or later is needed", library.version)
	}
	return nil
}

// cacheWasOff says that the user turned the cache off for the whole process.
var cacheWasOff = variable("FI_MR_CACHE_MAX_COUNT") == "0"

// variable reads C's environment, which a C program may have changed since Go copied it.
func variable(name string) string { return C.GoString(getenv(name)) }

func isSet(name string) bool { return getenv(name) != nil }

func getenv(name string) *C.char {
	key := C.CString(name)
	defer C.free(unsafe.Pointer(key))
	return C.getenv(key)
}

func setVariable(name, value string, overwrite bool) (undo func()) {
	old := variable(name)
	if old != "" && !overwrite {
		return func() {}
	}
	putVariable(name, value)
	return func() { putVariable(name, old) }
}

func putVariable(name, value string) {
	key, text := C.CString(name), C.CString(value)
	defer C.free(unsafe.Pointer(key))
	defer C.free(unsafe.Pointer(text))
	if value == "" {
		C.unsetenv(key)
	} else {
		C.setenv(key, text, 1)
	}
}

// An Error is one of libfabric's codes.
type Error int

// ErrAgain says that the provider has no room, or no connection, until it has been polled.
var ErrAgain error = Error(C.FI_EAGAIN)

func (e Error) Error() string { return C.GoString(C.error_text(C.int(e))) }

// check turns what a call returned into an error.
func check(result C.int) error {
	if result < 0 {
		return Error(-result)
	}
	return nil
}
