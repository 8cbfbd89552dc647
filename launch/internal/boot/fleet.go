// Package boot starts one daemon on each host and connects it to the controller.
//
// A daemon on this host is forked and gets a socket. For the others a launcher
// (ssh, srun or a plugin) gives commands; each command gets a ticket, with which
// its daemons call back. Once all have, the listener closes. At the end the
// connections close, the daemons exit, and the commands follow.
//
// Launching is flat: every daemon talks to the controller directly.
package boot

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/launchplan"
	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// gompi runs itself as "gompi RoleArgument ROLE [remoteArgument]".
const (
	RoleArgument   = "--internal-role"
	RoleGuard      = "guard"
	RoleDaemon     = "daemon"
	RoleDVM        = "dvm"
	remoteArgument = "remote"
)

const (
	// joinTime is how long the launch may go with no daemon calling back.
	joinTime = 2 * time.Minute
	// exitTime is how long a command may outlast its daemons' connections.
	exitTime = 10 * time.Second
	// abortTime replaces exitTime when a host is known to be in trouble.
	abortTime = 2 * time.Second
)

// A Fleet is the daemons of a set of hosts.
type Fleet struct {
	Conns []*wire.Conn // by host

	hosts    []string
	commands []*exec.Cmd
	exited   sync.WaitGroup
}

// Start returns once every host has a daemon, or else leaves none running.
func Start(ctx context.Context, hosts []string, launcher string, config settings.Settings) (*Fleet, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	f := &Fleet{hosts: hosts, Conns: make([]*wire.Conn, len(hosts))}
	var remote []string
	for i, host := range hosts {
		if !forksHere(launcher, host) {
			remote = append(remote, host)
		} else if err == nil {
			f.Conns[i], err = f.fork(self)
		}
	}
	if remote != nil && err == nil {
		var commands []launchplan.Command
		if commands, err = plan(ctx, launcher, self, remote); err == nil {
			err = f.launch(ctx, launcher, commands, config)
		}
	}
	if err != nil {
		f.Close(true)
		return nil, err
	}
	return f, nil
}

func (f *Fleet) fork(self string) (*wire.Conn, error) {
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := exec.Command(self, RoleArgument, RoleGuard)
	cmd.Stderr, cmd.ExtraFiles = os.Stderr, []*os.File{theirs}
	return conn, f.run(cmd, func() {})
}

// run starts cmd in a session of its own, away from the terminal's signals and prompts.
func (f *Fleet) run(cmd *exec.Cmd, onExit func()) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second // ssh may leave a shared connection holding its pipes
	if err := cmd.Start(); err != nil {
		return err
	}
	f.commands = append(f.commands, cmd)
	f.exited.Go(func() {
		_ = cmd.Wait()
		onExit()
	})
	return nil
}

// An arrival is a daemon that has called back.
type arrival struct {
	conn    *wire.Conn
	command int
	names   []string
}

func (f *Fleet) launch(ctx context.Context, launcher string, commands []launchplan.Command, config settings.Settings) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	host, _ := os.Hostname()
	key := hello.NewKey()
	listener, err := netif.Listen(netif.Config{
		Self: hello.New(hello.Identity{Role: hello.Head, Job: helloJob}, host), Key: key, Settings: config, Bulk: true,
		Refused: func(_ net.Addr, err error) {
			if mismatch, ok := errors.AsType[*hello.MismatchError](err); ok {
				fail(mismatch)
			}
		},
	})
	if err != nil {
		return err
	}
	defer listener.Close()
	arrivals := make(chan arrival)
	go func() { fail(accept(ctx, listener, config.PeerTimeout, arrivals)) }()

	logs := make([]*commandLog, len(commands))
	waiting := 0
	for i, c := range commands {
		logs[i] = &commandLog{fail: fail, echo: config.Debug >= settings.LevelVerbose}
		cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
		cmd.Stdout, cmd.Stderr = logs[i], logs[i]
		if text := (ticket{listener.Endpoint(), key, i, config.PeerTimeout}).encode(); c.TicketInEnv {
			cmd.Env = append(os.Environ(), ticketVariable+"="+text)
		} else {
			cmd.Stdin = strings.NewReader(text + "\n")
		}
		if err := f.run(cmd, func() { fail(launchFailed(launcher, c.Hosts, cmd.ProcessState.String(), logs[i].tail())) }); err != nil {
			return launchFailed(launcher, c.Hosts, err.Error(), "")
		}
		waiting += len(c.Hosts)
	}
	for ; waiting > 0; waiting-- {
		select {
		case a := <-arrivals:
			if err := f.admit(a, commands); err != nil {
				a.conn.Close()
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(joinTime):
			absent := f.absent(f.hosts)
			i := slices.IndexFunc(commands, func(c launchplan.Command) bool { return slices.Contains(c.Hosts, absent[0]) })
			return launchFailed(launcher, absent, "no daemon called back in "+joinTime.String(), logs[i].tail())
		}
	}
	return nil
}

func accept(ctx context.Context, listener *netif.Listener, timeout time.Duration, arrivals chan<- arrival) error {
	for {
		proved, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			conn := watched(proved, timeout)
			if m, err := conn.Receive(); err == nil {
				select {
				case arrivals <- arrival{conn, proved.Peer.Index, m.GetJoin().GetNames()}:
					return
				case <-ctx.Done():
				}
			}
			conn.Close()
		}()
	}
}

// admit works out which host a daemon is on.
func (f *Fleet) admit(a arrival, commands []launchplan.Command) error {
	var hosts []string
	if a.command >= 0 && a.command < len(commands) {
		hosts = commands[a.command].Hosts
	}
	for _, name := range a.names {
		for _, host := range hosts {
			if len(hosts) > 1 && !sameHost(name, host) {
				continue
			}
			if i := slices.Index(f.hosts, host); f.Conns[i] == nil {
				f.Conns[i] = a.conn
				return nil
			}
		}
	}
	return unexpectedDaemon(a.names, f.absent(hosts))
}

// absent returns those of hosts that have no daemon yet.
func (f *Fleet) absent(hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return f.Conns[slices.Index(f.hosts, host)] != nil })
}

// Close ends the daemons and waits for their commands; not for long if a host is troubled.
func (f *Fleet) Close(troubled bool) {
	for _, conn := range f.Conns {
		if conn != nil {
			go conn.Close()
		}
	}
	patience := exitTime
	if troubled {
		patience = abortTime
	}
	// SIGTERM first, on which srun and aprun cancel what they started.
	for i, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		timer := time.AfterFunc(patience+time.Duration(i)*time.Second, func() {
			for _, cmd := range f.commands {
				_ = cmd.Process.Signal(sig)
			}
		})
		defer timer.Stop()
	}
	f.exited.Wait()
}
