// Package handover links a launcher in a batch script to a controller in its daemons' step.
//
// When a script dies of Slurm's SIGTERM, slurmstepd at once kills all that it started, while
// other steps keep their time. So the controller, and what prints the output, must run in a step.
//
// The launcher makes an [Offer] and starts the daemons. The step's task on the launcher's host
// calls [Dial] before it starts its daemon. Once every daemon is ready the launcher accepts the
// [Link], and sends its sockets over it. The link then lasts as long as both processes.
//
// The package gives no meaning to the messages.
package handover

import (
	"crypto/rand"
	"errors"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

const (
	// maxPacket is ample for a message that names one host.
	maxPacket = 4096
	// acceptTime is spent only if the task could not call, as from outside a container's network.
	acceptTime = time.Second
)

var errOtherUser = errors.New("another user holds the socket")

// An Offer waits for the call of one task.
type Offer struct {
	Address  string
	listener *socket.Listener
}

// NewOffer listens at a new address.
func NewOffer() (*Offer, error) {
	address := "gompi-handover/" + rand.Text()
	listener, err := socket.ListenLocal(address, socket.Packets)
	if err != nil {
		return nil, err
	}
	return &Offer{address, listener}, nil
}

// Accept returns the link of a task that has already called, or nil.
func (o *Offer) Accept() *Link {
	timer := time.AfterFunc(acceptTime, o.Close)
	defer timer.Stop()
	for {
		conn, err := o.listener.Next()
		if err != nil {
			return nil
		}
		if link, err := newLink(conn); err == nil {
			return link
		}
	}
}

// Close withdraws the offer. It does not affect an accepted link.
func (o *Offer) Close() { o.listener.Close() }

// A Link carries short messages, each with a socket or none, between two processes of one user.
type Link struct {
	PeerPID int
	conn    *socket.Conn
}

// Dial answers the offer at address.
func Dial(address string) (*Link, error) {
	conn, err := socket.DialLocal(address, socket.Packets)
	if err != nil {
		return nil, err
	}
	return newLink(conn)
}

func newLink(conn *socket.Conn) (*Link, error) {
	peer, err := conn.Peer()
	if err == nil && int(peer.Uid) != os.Geteuid() { // anyone may use an abstract address
		err = errOtherUser
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Link{int(peer.Pid), conn}, nil
}

// Send sends m with copies of fds, of which there may be one.
func (l *Link) Send(m *wire.Message, fds ...int) error {
	packet, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	return l.conn.WritePacket(packet, fds)
}

// Receive returns the next message, and its socket or nil.
func (l *Link) Receive() (*wire.Message, *os.File, error) {
	packet := make([]byte, maxPacket)
	n, fds, err := l.conn.ReadPacket(packet, 1)
	if err != nil {
		return nil, nil, err
	}
	var sock *os.File
	if len(fds) > 0 {
		sock = os.NewFile(uintptr(fds[0]), "socket")
	}
	m := new(wire.Message)
	return m, sock, proto.Unmarshal(packet[:n], m)
}

// Close ends the link.
func (l *Link) Close() { l.conn.Close() }
