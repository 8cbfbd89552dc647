package shm

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/peercred"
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

// parcel is a greeting as received. Whoever has it closes the descriptors.
type parcel struct {
	greeting
	fds []int
	pid int // of the sender, or 0 if it is in a PID namespace that this process cannot see
}

func (p *parcel) discard() {
	for _, fd := range p.fds {
		_ = unix.Close(fd) // nothing was written to it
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

func send(conn *net.UnixConn, g greeting, fds []int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	_, _, err := conn.WriteMsgUnix(g.encode(), rights, nil)
	return err
}

func receive(conn *net.UnixConn) (p parcel, err error) {
	packet, rights := make([]byte, greetingSize+1), make([]byte, unix.CmsgSpace(4*maxPassed))
	n, rightsLen, flags, _, err := conn.ReadMsgUnix(packet, rights)
	if err != nil {
		return p, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:rightsLen])
	for i := range messages {
		if fds, err := unix.ParseUnixRights(&messages[i]); err == nil {
			p.fds = append(p.fds, fds...)
		}
	}
	if err == nil && flags&unix.MSG_CTRUNC != 0 {
		err = os.NewSyscallError("receive descriptors", unix.EMFILE)
	}
	if err == nil {
		p.greeting, err = decodeGreeting(packet[:n])
	}
	if err != nil {
		p.discard()
	}
	return p, err
}

// checkUser returns the process at the other end, if it is this user's.
func checkUser(conn *net.UnixConn) (pid int, err error) {
	cred, err := peercred.Of(conn)
	if err != nil {
		return 0, err
	}
	if own := os.Geteuid(); cred.Uid != uint32(own) {
		return 0, fmt.Errorf("the other end is user %d, not %d", cred.Uid, own)
	}
	return int(cred.Pid), nil
}
