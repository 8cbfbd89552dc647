package launch

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/launch/internal/console"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

const maxDVMName = 64

// standardFDs are the streams that a console lends.
var standardFDs = []int{0, 1, 2}

// address is in the abstract namespace, so that even SIGKILL leaves no file.
func (d DVM) address() (*net.UnixAddr, error) {
	name := d.name()
	if len(name) > maxDVMName || !utf8.ValidString(name) {
		return nil, fmt.Errorf("a DVM's name is text of at most %d bytes", maxDVMName)
	}
	return &net.UnixAddr{Name: fmt.Sprintf("@gompi-dvm/%d/%s", os.Geteuid(), name)}, nil
}

func (d DVM) listen() (*net.UnixListener, error) {
	address, err := d.address()
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("DVM %s is already running; stop it with gompi dvm stop, or choose another --name", d.name())
	}
	return listener, err
}

// connect offers the DVM the descriptors in lent, which it may ignore.
func (d DVM) connect(lent []int) (*wire.Conn, error) {
	address, err := d.address()
	if err != nil {
		return nil, err
	}
	sock, err := net.DialUnix("unix", nil, address)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("you have no DVM %s on this host; start one with gompi dvm start", d.name())
	} else if err != nil {
		return nil, err
	}
	if _, err := checkPeer(sock, d.name(), lent); err != nil {
		sock.Close()
		return nil, err
	}
	return wire.NewConn(sock), nil
}

// checkPeer is run by both ends of a DVM's socket. Anyone can connect to an abstract
// address, or listen on one, so each asks the kernel who the other is before it
// sends anything. They then check that their releases can work together.
// It sends lent with its hello, and returns the streams that came with the other's, or nil.
func checkPeer(sock *net.UnixConn, name string, lent []int) (*console.Streams, error) {
	peer, err := socket.PeerOf(sock)
	if err != nil {
		return nil, err
	}
	if int(peer.Uid) != os.Geteuid() {
		return nil, fmt.Errorf("the address of DVM %s is held by user %d; choose another --name", name, peer.Uid)
	}
	host, _ := os.Hostname()
	self := hello.New(hello.Tool, procid.ID{Job: name}, host)
	var answer [hello.Size]byte
	var streams *console.Streams
	_, _, err = sock.WriteMsgUnix(self.Encode()[:], unix.UnixRights(lent...), nil)
	if err == nil {
		streams, err = readWithStreams(sock, answer[:])
	}
	if err != nil {
		return streams, fmt.Errorf("DVM %s is stopping", name)
	}
	other, err := hello.Decode(&answer)
	if err == nil {
		_, err = hello.Agree(self, other)
	}
	if err != nil {
		return streams, fmt.Errorf("cannot use DVM %s: %w; end it with kill %d", name, err, peer.Pid)
	}
	return streams, nil
}

// readWithStreams fills data. It gives no streams if this process is out of descriptors,
// and the console then relays its own.
func readWithStreams(sock *net.UnixConn, data []byte) (*console.Streams, error) {
	rights := make([]byte, unix.CmsgSpace(4*len(standardFDs)))
	n, rightsSize, _, _, err := sock.ReadMsgUnix(data, rights)
	if err != nil {
		return nil, err
	}
	var fds []int
	if controls, _ := unix.ParseSocketControlMessage(rights[:rightsSize]); len(controls) > 0 {
		fds, _ = unix.ParseUnixRights(&controls[0])
	}
	_, err = io.ReadFull(sock, data[n:])
	if len(fds) != len(standardFDs) {
		for _, fd := range fds {
			unix.Close(fd)
		}
		return nil, err
	}
	return &console.Streams{
		In:  os.NewFile(uintptr(fds[0]), os.Stdin.Name()),
		Out: os.NewFile(uintptr(fds[1]), os.Stdout.Name()),
		Err: os.NewFile(uintptr(fds[2]), os.Stderr.Name()),
	}, err
}
