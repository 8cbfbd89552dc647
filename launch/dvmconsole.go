package launch

import (
	"net"
	"os"
	"syscall"

	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/console"
	"github.com/gompi-hpc/gompi/launch/internal/signals"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A DVM's server that has too few descriptors for a job's streams passes them to a child.
// That is in the daemons' step too, so it also outlives the script.

// The child's sockets, after the three streams.
const (
	clientFD = 3 + iota
	controllerFD
)

// startConsole gives a client and its streams to a child. It returns the child's id, and
// the connection on which the child then acts as that client. It closes the streams.
func startConsole(client *net.UnixConn, streams console.Streams) (*wire.Conn, int, error) {
	defer streams.Close()
	self, err := os.Executable()
	if err != nil {
		return nil, 0, err
	}
	clientFile, err := client.File()
	if err != nil {
		return nil, 0, err
	}
	defer clientFile.Close()
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, 0, err
	}
	defer theirs.Close()
	attr := &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{streams.In.Fd(), streams.Out.Fd(), streams.Err.Fd(), clientFile.Fd(), theirs.Fd()},
	}
	pid, err := syscall.ForkExec(self, []string{self, boot.RoleArgument, boot.RoleConsole}, attr) // exec.Cmd would keep a pidfd
	if err != nil {
		conn.Close()
		return nil, 0, err
	}
	return conn, pid, nil
}

// serveConsole is that child.
func serveConsole() error {
	signals.Catch() // they are meant for the ranks
	client, err := wire.FileConn(os.NewFile(clientFD, "client"))
	if err != nil {
		return err
	}
	controller, err := wire.FileConn(os.NewFile(controllerFD, "controller"))
	if err != nil {
		return err
	}
	m, _ := client.Receive() // one that has gone submits nothing
	if m.GetSubmit() != nil {
		controller.Send(m)
		console.Serve(client, controller, console.Own(), m.GetSubmit())
	}
	return nil
}
