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

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/launchplan"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// gompi runs itself as "gompi RoleArgument ROLE [RemoteArgument]", or with a ControllerTask's address and script.
const (
	RoleArgument   = "--internal-role"
	RoleGuard      = "guard"
	RoleDaemon     = "daemon"
	RoleDVM        = "dvm"
	RoleController = "controller"
	RoleConsole    = "console"
	RemoteArgument = "remote"
)

const (
	// joinTime is how long the launch may go with no daemon calling back.
	joinTime = 2 * time.Minute
	// exitTime is how long a command may outlast its daemons' connections.
	exitTime = 10 * time.Second
	// abortTime replaces exitTime when a host has failed.
	abortTime = 2 * time.Second
)

// Daemons are those of a set of hosts.
type Daemons struct {
	Conns []*wire.Conn // by host

	hosts    []string
	sockets  []*socket.Conn // by host, beneath the Conns of those that called back
	commands []*exec.Cmd
	exited   sync.WaitGroup
}

// Start returns once every host has a daemon, or else leaves none running.
func Start(ctx context.Context, hosts []string, launcher string, task ControllerTask, config settings.Settings) (*Daemons, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	d := &Daemons{hosts: hosts, Conns: make([]*wire.Conn, len(hosts)), sockets: make([]*socket.Conn, len(hosts))}
	var remote []string
	for i, host := range hosts {
		if !forksHere(launcher, host) {
			remote = append(remote, host)
		} else if err == nil {
			d.Conns[i], err = d.fork(self)
		}
	}
	if remote != nil && err == nil {
		var commands []launchplan.Command
		commands, err = plan(ctx, launcher, self, remote, task)
		if err == nil {
			err = d.launch(ctx, launcher, commands, config)
		}
	}
	if err != nil {
		d.Close(true)
		return nil, err
	}
	return d, nil
}

func (d *Daemons) fork(self string) (*wire.Conn, error) {
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := exec.Command(self, RoleArgument, RoleGuard)
	cmd.Stderr, cmd.ExtraFiles = os.Stderr, []*os.File{theirs}
	return conn, d.run(cmd, func() {})
}

// run starts cmd in a session of its own, away from the terminal's signals and prompts.
func (d *Daemons) run(cmd *exec.Cmd, onExit func()) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second // ssh may leave a shared connection holding its pipes
	if err := cmd.Start(); err != nil {
		return err
	}
	d.commands = append(d.commands, cmd)
	d.exited.Go(func() {
		_ = cmd.Wait()
		onExit()
	})
	return nil
}

// A callback is a daemon that has called back.
type callback struct {
	conn    *wire.Conn
	socket  *socket.Conn
	command int
	names   []string
}

func (d *Daemons) launch(ctx context.Context, launcher string, commands []launchplan.Command, config settings.Settings) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	host, _ := os.Hostname()
	key := hello.NewKey()
	listener, err := netif.Listen(netif.Config{
		Self: hello.New(hello.Head, procid.ID{Job: helloJob}, host), Key: key, Settings: config, Bulk: true,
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
	callbacks := make(chan callback)
	go func() { fail(accept(ctx, listener, config.PeerTimeout, callbacks)) }()

	logs := make([]*commandLog, len(commands))
	waiting := 0
	for i, c := range commands {
		logs[i] = &commandLog{fail: fail, echo: config.Debug >= settings.LevelVerbose}
		cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
		cmd.Stdout, cmd.Stderr = logs[i], logs[i]
		text := ticket{listener.Endpoint(), key, i, config.PeerTimeout}.encode()
		if c.TicketInEnv {
			cmd.Env = append(os.Environ(), ticketVariable+"="+text)
		} else {
			cmd.Stdin = strings.NewReader(text + "\n")
		}
		onExit := func() { fail(launchFailed(launcher, c.Hosts, cmd.ProcessState.String(), logs[i].tail())) }
		if err := d.run(cmd, onExit); err != nil {
			return launchFailed(launcher, c.Hosts, err.Error(), "")
		}
		waiting += len(c.Hosts)
	}
	for ; waiting > 0; waiting-- {
		select {
		case a := <-callbacks:
			if err := d.assign(a, commands); err != nil {
				a.conn.Close()
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(joinTime):
			missing := d.missing(d.hosts)
			i := slices.IndexFunc(commands, func(c launchplan.Command) bool { return slices.Contains(c.Hosts, missing[0]) })
			return launchFailed(launcher, missing, "no daemon called back in "+joinTime.String(), logs[i].tail())
		}
	}
	return nil
}

func accept(ctx context.Context, listener *netif.Listener, timeout time.Duration, callbacks chan<- callback) error {
	for {
		proved, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			conn := watched(proved.Conn, timeout)
			if m, err := conn.Receive(); err == nil {
				select {
				case callbacks <- callback{conn, proved.Conn, proved.Peer.Rank, m.GetJoin().GetNames()}:
					return
				case <-ctx.Done():
				}
			}
			conn.Close()
		}()
	}
}

// assign works out which host a daemon is on, and keeps its connection.
func (d *Daemons) assign(a callback, commands []launchplan.Command) error {
	var hosts []string
	if a.command >= 0 && a.command < len(commands) {
		hosts = commands[a.command].Hosts
	}
	for _, name := range a.names {
		for _, host := range hosts {
			if len(hosts) > 1 && !hostlist.SameHost(name, host) {
				continue
			}
			if i := slices.Index(d.hosts, host); d.Conns[i] == nil {
				d.Conns[i], d.sockets[i] = a.conn, a.socket
				return nil
			}
		}
	}
	return unexpectedDaemon(a.names, d.missing(hosts))
}

// missing returns those of hosts that have no daemon yet.
func (d *Daemons) missing(hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return d.Conns[slices.Index(d.hosts, host)] != nil })
}

// Release calls give with the socket of a host's daemon, which has called back, and then forgets that daemon.
func (d *Daemons) Release(host int, give func(fd int) error) error {
	err := d.sockets[host].Control(give)
	d.Conns[host].Close()
	d.Conns[host] = nil
	return err
}

// Adopt adds the daemon whose socket another process has released. It closes sock.
func (d *Daemons) Adopt(sock *os.File, peerTimeout time.Duration) error {
	defer sock.Close()
	conn, err := socket.FileConn(sock)
	if err != nil {
		return err
	}
	d.Conns = append(d.Conns, watched(conn, peerTimeout))
	return nil
}

// Close ends the daemons and waits for their commands; not for long if a host has failed.
func (d *Daemons) Close(hostFailed bool) {
	for _, conn := range d.Conns {
		if conn != nil {
			go conn.Close()
		}
	}
	limit := exitTime
	if hostFailed {
		limit = abortTime
	}
	// SIGTERM first, on which srun and aprun cancel what they started.
	for i, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		timer := time.AfterFunc(limit+time.Duration(i)*time.Second, func() {
			for _, cmd := range d.commands {
				_ = cmd.Process.Signal(sig)
			}
		})
		defer timer.Stop()
	}
	d.exited.Wait()
}
