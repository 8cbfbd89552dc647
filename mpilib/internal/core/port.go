//go:build linux && !gompi_portable

package core

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// A Port is where groups connect, as in MPI: it has a name in place of Accept's file, and outlasts each call.
// A leader that connects waits for one byte, which says that a group accepts. Until then it may give up.
type Port struct {
	listener *netif.Listener
	name     string
}

const portNamePrefix = "gompi-port-1:" // before the key, a colon and the endpoint

// OpenPort returns a port whose name has at most limit bytes. Whoever knows the name can connect.
func (s *Session) OpenPort(limit int) (*Port, error) {
	key := hello.NewKey()
	listener, err := netif.Listen(s.portConfig(key))
	if err != nil {
		return nil, err
	}
	prefix, endpoint := portNamePrefix+base64.RawURLEncoding.EncodeToString(key[:])+":", listener.Endpoint()
	for len(endpoint.Addrs) > 1 && len(prefix+endpoint.String()) > limit {
		endpoint.Addrs = endpoint.Addrs[:len(endpoint.Addrs)-1]
	}
	return &Port{listener, prefix + endpoint.String()}, nil
}

// Name returns what a group needs to connect.
func (p *Port) Name() string { return p.name }

// Close turns away the groups that wait, and ends an accept.
func (p *Port) Close() error { return p.listener.Close() }

func parsePortName(name string) (netif.Endpoint, hello.Key, error) {
	rest, isPort := strings.CutPrefix(name, portNamePrefix)
	keyText, endpointText, _ := strings.Cut(rest, ":")
	key, keyErr := base64.RawURLEncoding.DecodeString(keyText)
	endpoint, err := netif.ParseEndpoint(endpointText)
	if !isPort || keyErr != nil || err != nil || len(key) != len(hello.Key{}) {
		return netif.Endpoint{}, hello.Key{}, mpierr.Invalid("%.24q is not the whole name of a port that gompi's MPI library has opened", name)
	}
	return endpoint, hello.Key(key), nil
}

// AcceptAt waits for one group to connect to port, and joins it to c. Only the leader needs port.
func (c *Comm) AcceptAt(leader Leader, port *Port) (*Intercomm, error) {
	return c.joinOutside(signature.Accept, leader, port.accept)
}

func (p *Port) accept(own groupInfo) (groupInfo, error) {
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return groupInfo{}, mpierr.Invalid("the port has been closed")
		}
		if err != nil {
			return groupInfo{}, err
		}
		_, _ = conn.Write([]byte{0}) // the swap fails too
		other, err := swapGroupInfo(context.Background(), conn, own)
		if err == nil { // otherwise that leader has given up
			return other, nil
		}
	}
}

// ConnectTo joins c to the group that accepts at the named port within patience. Only the leader needs those two.
func (c *Comm) ConnectTo(leader Leader, name string, patience time.Duration) (*Intercomm, error) {
	return c.joinOutside(signature.Connect, leader, func(own groupInfo) (groupInfo, error) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		conn, err := c.session.awaitAccept(ctx, name)
		if err != nil && ctx.Err() != nil {
			return groupInfo{}, mpierr.Invalid("no group has accepted at the port within %v", patience)
		}
		if err != nil {
			return groupInfo{}, err
		}
		return swapGroupInfo(context.Background(), conn, own)
	})
}

func (s *Session) awaitAccept(ctx context.Context, name string) (*netif.Conn, error) {
	endpoint, key, err := parsePortName(name)
	if err != nil {
		return nil, err
	}
	conn, err := netif.Dial(ctx, s.portConfig(key), endpoint, hello.Rank, portIdentity)
	if err != nil {
		return nil, mpierr.Invalid("the port is closed, or out of reach: %v", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err = io.ReadFull(conn, make([]byte, 1))
	if !stop() || err != nil {
		_ = conn.Close() // nothing was written
		return nil, mpierr.Invalid("the port was closed before a group accepted")
	}
	return conn, nil
}

// joinOutside is join for a leader that waits outside the engine, which stall reports would not see.
func (c *Comm) joinOutside(kind signature.Kind, leader Leader, meet func(own groupInfo) (groupInfo, error)) (*Intercomm, error) {
	return c.join(context.Background(), kind, "", leader, func(own groupInfo) (other groupInfo, first bool, err error) {
		err = c.AwaitFunc(kind.String(), func() (err error) {
			other, err = meet(own)
			return err
		})
		return other, kind == signature.Accept, err
	})
}

// AwaitFunc runs work, which may block, while the call op shows as waiting on c.
func (c *Comm) AwaitFunc(op string, work func() error) error {
	var err error
	done := c.StartFunc(op, func() error {
		err = work()
		return nil
	})
	if _, stopped := done.Wait(context.Background(), op); stopped != nil {
		return stopped
	}
	return err
}

// portKeyPrefix keeps the names of services apart from the launcher's own keys.
const portKeyPrefix = "gompi.service."

// PublishPort enters a port's name in the launcher's name service.
func (s *Session) PublishPort(ctx context.Context, service, port string) error {
	return explainName(s.env.Publish(ctx, portKeyPrefix+service, port), service)
}

// LookupPort returns what PublishPort has entered. It does not wait for that.
func (s *Session) LookupPort(ctx context.Context, service string) (string, error) {
	port, err := s.env.Lookup(ctx, portKeyPrefix+service, false)
	return port, explainName(err, service)
}

// UnpublishPort removes what this rank has entered.
func (s *Session) UnpublishPort(ctx context.Context, service string) error {
	return explainName(s.env.Unpublish(ctx, portKeyPrefix+service), service)
}

func explainName(err error, service string) error {
	switch {
	case errors.Is(err, ess.ErrExists):
		return mpierr.Invalid("the service %q is published already", service)
	case errors.Is(err, ess.ErrNotFound):
		return mpierr.Invalid("the service %q is not published; a job sees only its own names, and those of jobs related to it by spawning", service)
	}
	return err
}
