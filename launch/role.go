package launch

import (
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/daemon"
	"github.com/gompi-hpc/gompi/launch/internal/thrift"
)

// ServeRole plays the part that args, the process's arguments, ask for, if this
// is one of the copies of gompi that the package starts. main must call it first.
func ServeRole(args []string) (isRole bool, err error) {
	if len(args) < 2 || args[0] != boot.RoleArgument {
		return false, nil
	}
	role, rest := args[1], args[2:]
	remote := len(rest) > 0
	switch role {
	case boot.RoleGuard:
		self, err := os.Executable()
		if err != nil {
			return true, err
		}
		return true, daemon.Guard(append([]string{self, boot.RoleArgument, boot.RoleDaemon}, rest...), !remote)
	case boot.RoleDaemon:
		thrift.Settle()
		return true, serveDaemon(remote)
	case boot.RoleDVM:
		thrift.Settle()
		return true, serveDVM()
	}
	return true, fmt.Errorf("no role %q; every host needs the same release of gompi", role)
}

func serveDaemon(remote bool) error {
	connect := daemon.Inherited
	if remote {
		connect = boot.Join
	}
	conn, err := connect()
	if err == nil {
		daemon.Serve(conn)
	}
	return err
}
