package testcluster

import (
	"os"
	"syscall"
)

// WriteFile is os.WriteFile for a file that may be run. No fork happens meanwhile: another test's
// child would hold the file open until its exec, and so make the file's own fail with ETXTBSY.
func WriteFile(name string, data []byte, mode os.FileMode) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(name, data, mode)
}
