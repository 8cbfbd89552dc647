package shm

import (
	"encoding/binary"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/net/socket"
)

// greeting is the one packet that each side of a connection sends.
type greeting struct {
	Token  [16]byte // of the listening rank
	Ticket uint64   // the segment that is wanted, or 0 for a link
	Size   uint64   // of the memory that comes with it
	Rank   uint32   // of the sender
}

const (
	greetingSize = 36
	maxPassed    = 2 // a mailbox and a doorbell
)

// received is a greeting with what came beside it. Whoever has it closes the descriptors.
type received struct {
	greeting
	fds []int
	pid int // of the sender, or 0 if it is in a PID namespace that this process cannot see
}

func (p *received) discard() {
	for _, fd := range p.fds {
		socket.Close(fd)
	}
	p.fds = nil
}

func (g greeting) encode() []byte {
	b := append(make([]byte, 0, greetingSize), g.Token[:]...)
	b = binary.LittleEndian.AppendUint64(b, g.Ticket)
	b = binary.LittleEndian.AppendUint64(b, g.Size)
	return binary.LittleEndian.AppendUint32(b, g.Rank)
}

func decodeGreeting(b []byte) (greeting, error) {
	if len(b) != greetingSize {
		return greeting{}, fmt.Errorf("greeting of %d bytes, not %d", len(b), greetingSize)
	}
	le := binary.LittleEndian
	return greeting{Token: [16]byte(b), Ticket: le.Uint64(b[16:]), Size: le.Uint64(b[24:]), Rank: le.Uint32(b[32:])}, nil
}

func receive(conn *socket.Conn) (p received, err error) {
	packet := make([]byte, greetingSize+1)
	n, fds, err := conn.ReadPacket(packet, maxPassed)
	if err != nil {
		return p, err
	}
	p.fds = fds
	p.greeting, err = decodeGreeting(packet[:n])
	if err != nil {
		p.discard()
	}
	return p, err
}

// checkUser returns the process at the other end, if it is this user's.
func checkUser(conn *socket.Conn) (pid int, err error) {
	cred, err := conn.Peer()
	if err != nil {
		return 0, err
	}
	if own := os.Geteuid(); cred.Uid != uint32(own) {
		return 0, fmt.Errorf("the other end is user %d, not %d", cred.Uid, own)
	}
	return int(cred.Pid), nil
}
