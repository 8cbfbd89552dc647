package launch

import (
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/daemon"
	"github.com/gompi-hpc/gompi/launch/internal/tuning"
	"github.com/gompi-hpc/gompi/pmixsrv"
)

// ServeRole runs a guard, a daemon, a DVM, or a step's controller or console if args, the process's arguments,
// ask for one. The package starts those as copies of gompi. main must call it first.
func ServeRole(args []string) (isRole bool, err error) {
	if pmixsrv.ServeSampler(args) {
		return true, nil
	}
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
		tuning.TuneDaemon()
		return true, serveDaemon(remote)
	case boot.RoleController:
		if len(rest) == 2 {
			tuning.TuneDaemon()
			return true, serveInStep(rest[0], rest[1])
		}
	case boot.RoleConsole:
		tuning.TuneDaemon()
		return true, serveConsole()
	case boot.RoleDVM:
		tuning.TuneDaemon()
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
		daemon.Serve(conn, remote)
	}
	return err
}
