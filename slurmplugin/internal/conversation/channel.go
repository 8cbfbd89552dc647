package conversation

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxMessage is the most that the plugin reads of a message.
const maxMessage = 4199

// Channel carries messages of the form "verb argument". Send is safe for concurrent use.
type Channel struct{ conn *net.UnixConn }

// NewChannel takes over a SOCK_SEQPACKET socket.
func NewChannel(socket *os.File) (*Channel, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, fmt.Errorf("%s is not a Unix socket", socket.Name())
	}
	return &Channel{unixConn}, nil
}

// Send drops the message if the plugin is gone or has not read for a second: a
// slurmd.log on a stuck disk must not stop the job.
func (c *Channel) Send(format string, args ...any) {
	message := fmt.Appendf(nil, format, args...)
	_ = c.conn.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = c.conn.Write(message[:min(len(message), maxMessage)])
}

// Receive returns the next message and the socket that came with it, if any.
// The error is io.EOF once the plugin has closed its end.
func (c *Channel) Receive() (message string, socket *os.File, err error) {
	message, socket, err = c.receive()
	if errors.Is(err, io.EOF) {
		return c.receive() // Linux can report the end ahead of the last packet, as in socket.Conn.ReadPacket
	}
	return message, socket, err
}

func (c *Channel) receive() (message string, socket *os.File, err error) {
	var text [128]byte
	control := make([]byte, unix.CmsgSpace(4))
	n, controlSize, _, _, err := c.conn.ReadMsgUnix(text[:], control)
	if err != nil {
		return "", nil, err
	}
	if n == 0 {
		return "", nil, io.EOF
	}
	if parts, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(parts) > 0 {
		if fds, _ := unix.ParseUnixRights(&parts[0]); len(fds) > 0 {
			socket = os.NewFile(uintptr(fds[0]), "task")
		}
	}
	return string(text[:n]), socket, nil
}

// Answer encodes the changes that turn the environment before into after.
func Answer(before, after []string) []byte {
	stale := make(map[string]string, len(before))
	for _, entry := range before {
		name, _, _ := strings.Cut(entry, "=")
		stale[name] = entry
	}
	var changes []string
	for _, entry := range after {
		name, _, _ := strings.Cut(entry, "=")
		if stale[name] != entry {
			changes = append(changes, entry)
		}
		delete(stale, name)
	}
	for name := range stale {
		changes = append(changes, name)
	}
	slices.Sort(changes)
	text := strings.Join(changes, "\x00") + "\x00"
	return append(binary.NativeEndian.AppendUint32(nil, uint32(len(text))), text...)
}
