package substitute

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// Every rank runs gompi exec, so its usual form does not wait for the command's other packages to be set up.
// If that fails, main tries again and reports the error.
func init() {
	if len(os.Args) < 3 || os.Args[1] != "exec" {
		return
	}
	if filepath.Base(os.Args[0]) == "gompi" && !strings.HasPrefix(os.Args[2], "-") {
		_ = Exec(os.Args[2:])
	}
	runtime.LockOSThread() // only the main thread's exec keeps the parent-death signal and the tracer's name
}

// Exec becomes the command in args, on the library that is installed with this program. It returns only if it fails.
func Exec(args []string) error {
	return fmt.Errorf("cannot run %s on gompi's MPI library: %w", args[0], execOnLibrary(args))
}

func execOnLibrary(args []string) error {
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	variables, err := environment(program, filepath.Join(self, "../../lib/gompi/lib"))
	if err != nil {
		return err
	}
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return syscall.Exec(program, args, os.Environ())
}
