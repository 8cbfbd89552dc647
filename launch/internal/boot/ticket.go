package boot

import (
	"bufio"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

const (
	ticketVariable = "GOMPI_INTERNAL_TICKET"
	ticketFormat   = "gompi-ticket-1 %s %s %d %d"
	maxTicket      = 4096
	helloJob       = "launch"
)

// A ticket lets the daemons of one command call the controller. It is
// useless once they all have, because the controller then stops listening.
type ticket struct {
	endpoint    netif.Endpoint
	key         hello.Key
	command     int
	peerTimeout time.Duration
}

func (t ticket) encode() string {
	return fmt.Sprintf(ticketFormat, t.endpoint, hex.EncodeToString(t.key[:]), t.command, t.peerTimeout)
}

func parseTicket(text string) (t ticket, err error) {
	var endpoint, key string
	if _, err := fmt.Sscanf(text, ticketFormat, &endpoint, &key, &t.command, &t.peerTimeout); err != nil {
		return t, errBadTicket
	}
	raw, err := hex.DecodeString(key)
	if err != nil || copy(t.key[:], raw) != len(t.key) {
		return t, errBadTicket
	}
	t.endpoint, err = netif.ParseEndpoint(endpoint)
	return t, err
}

// Join connects a daemon that a launcher started to its controller.
func Join() (*wire.Conn, error) {
	host, _ := os.Hostname()
	text, inEnv := os.LookupEnv(ticketVariable)
	if !inEnv {
		text, _ = bufio.NewReader(io.LimitReader(os.Stdin, maxTicket)).ReadString('\n')
	}
	t, err := parseTicket(text)
	if err != nil {
		return nil, fmt.Errorf("the daemon on %s %w", host, err)
	}
	config := netif.Config{
		Self:     hello.New(hello.Server, procid.ID{Job: helloJob, Rank: t.command}, host),
		Key:      t.key,
		Settings: settings.Defaults(),
		Bulk:     true,
	}
	config.Settings.PeerTimeout = t.peerTimeout
	ctx, cancel := context.WithTimeout(context.Background(), joinTime)
	defer cancel()
	conn, err := netif.Dial(ctx, config, t.endpoint, hello.Head, procid.ID{Job: helloJob})
	if err != nil {
		return nil, cannotCallBack(host, err)
	}
	c := watched(conn.Conn, t.peerTimeout)
	c.Send(&wire.Message{Body: &wire.Message_Join{Join: &wire.Join{Names: []string{os.Getenv("SLURMD_NODENAME"), host}}}})
	return c, nil
}

// watched closes conn when the other host stops answering. The kernel's own
// timeout would also hit a controller that is merely stopped, with a full buffer.
func watched(conn *socket.Conn, timeout time.Duration) *wire.Conn {
	go func() {
		check := func(fd int) error {
			if netif.Unanswered(fd, timeout) {
				return os.ErrDeadlineExceeded
			}
			return nil
		}
		for conn.Control(check) == nil {
			time.Sleep(time.Second)
		}
		conn.Close()
	}()
	return wire.NewConn(conn)
}
