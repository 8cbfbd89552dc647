//go:build linux && !gompi_portable

package core

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

const (
	portFormat        = "gompi-port 1 %s %s\n" // an endpoint, and a key in hexadecimal
	maxPortBytes      = 4 << 10
	maxGroupInfoBytes = 256 << 20
	portInterval      = 50 * time.Millisecond // between looks for the file
)

// portIdentity is what both leaders call themselves. The key tells ports apart.
var portIdentity = procid.ID{Job: "port"}

// Accept waits for one group to call Connect with the same path, and joins it
// to c. Meanwhile it keeps a private file there. Only rank 0 needs path.
func (c *Comm) Accept(ctx context.Context, path, name string) (*Intercomm, error) {
	return c.join(ctx, signature.Accept, name, Leader{Mistake: checkPath(path)}, func(own groupInfo) (groupInfo, bool, error) {
		conn, err := c.session.awaitConnect(ctx, path)
		if err != nil {
			return groupInfo{}, false, err
		}
		other, err := swapGroupInfo(ctx, conn, own)
		return other, true, err
	})
}

// Connect waits until a group calls Accept with path, and joins c to it. Only rank 0 needs path.
func (c *Comm) Connect(ctx context.Context, path, name string) (*Intercomm, error) {
	return c.join(ctx, signature.Connect, name, Leader{Mistake: checkPath(path)}, func(own groupInfo) (groupInfo, bool, error) {
		for {
			other, err := c.session.tryConnect(ctx, path, own)
			if !errors.Is(err, fs.ErrNotExist) {
				return other, false, err
			}
			select {
			case <-ctx.Done():
				return groupInfo{}, false, ctx.Err()
			case <-time.After(portInterval):
			}
		}
	})
}

func checkPath(path string) error {
	if path == "" {
		return errEmptyPath
	}
	return nil
}

func (s *Session) portConfig(key hello.Key) netif.Config {
	return netif.Config{
		Self: hello.New(hello.Rank, portIdentity, s.env.Host), Key: key, Settings: s.settings,
		Loopback: s.staysOnLoopback(),
	}
}

// awaitConnect offers a port at path until one leader has connected to it.
func (s *Session) awaitConnect(ctx context.Context, path string) (*netif.Conn, error) {
	key := hello.NewKey()
	listener, err := netif.Listen(s.portConfig(key))
	if err != nil {
		return nil, err
	}
	// The file goes first, so that a rival which is turned away finds it gone and waits.
	defer listener.Close()
	err = createWhole(path, fmt.Sprintf(portFormat, listener.Endpoint(), hex.EncodeToString(key[:])))
	if errors.Is(err, fs.ErrExist) {
		return nil, mpierr.Invalid("path %q already exists; remove it unless another group is accepting on it", path)
	}
	if err != nil {
		return nil, mpierr.Invalid("path %q: %w", path, err)
	}
	defer os.Remove(path)
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	return listener.Accept()
}

// createWhole makes a private file that nobody can see half-written.
func createWhole(path, text string) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".gompi-port-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(text)
	err = errors.Join(err, f.Close())
	if err != nil {
		return err
	}
	return os.Link(f.Name(), path)
}

// tryConnect gives fs.ErrNotExist if no group is accepting, or a rival got there first.
func (s *Session) tryConnect(ctx context.Context, path string, own groupInfo) (groupInfo, error) {
	endpoint, key, err := readPort(path)
	if err != nil {
		return groupInfo{}, err
	}
	var other groupInfo
	conn, err := netif.Dial(ctx, s.portConfig(key), endpoint, hello.Rank, portIdentity)
	if err == nil {
		other, err = swapGroupInfo(ctx, conn, own)
	}
	if err == nil || ctx.Err() != nil {
		return other, err
	}
	if _, now, readErr := readPort(path); readErr != nil || now != key {
		return groupInfo{}, fs.ErrNotExist
	}
	return groupInfo{}, mpierr.Errorf(mpierr.ErrRankFailed, "cannot reach the group that wrote %q; remove the file if its job has ended: %v", path, err)
}

func readPort(path string) (endpoint netif.Endpoint, key hello.Key, err error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a FIFO would block
	if err != nil {
		return endpoint, key, mpierr.Invalid("path %q: %w", path, err)
	}
	defer f.Close()
	var endpointText, keyText string
	_, err = fmt.Fscanf(io.LimitReader(f, maxPortBytes), portFormat, &endpointText, &keyText)
	if err == nil {
		endpoint, err = netif.ParseEndpoint(endpointText)
	}
	raw, keyErr := hex.DecodeString(keyText)
	if err != nil || keyErr != nil || len(raw) != len(key) {
		return endpoint, key, mpierr.Invalid("path %q is not a file that Accept wrote", path)
	}
	return endpoint, hello.Key(raw), nil
}

// swapGroupInfo sends own and returns the other leader's, and closes conn.
func swapGroupInfo(ctx context.Context, conn *netif.Conn, own groupInfo) (groupInfo, error) {
	defer conn.Close()
	meeting, end := forMeeting(ctx)
	defer end()
	defer context.AfterFunc(meeting, func() { _ = conn.Close() })()
	sent := make(chan error, 1)
	go func() {
		_, err := conn.Write(own.encode())
		sent <- errors.Join(err, conn.CloseWrite())
	}()
	text, err := io.ReadAll(io.LimitReader(conn, maxGroupInfoBytes))
	err = errors.Join(err, <-sent)
	if err != nil {
		return groupInfo{}, mpierr.Errorf(mpierr.ErrRankFailed, "lost the other group's leader: %v", err)
	}
	return decodeGroupInfo(text)
}
