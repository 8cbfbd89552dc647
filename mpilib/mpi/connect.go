package mpi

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

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

const (
	portFormat   = "gompi-port 1 %s %s\n" // an endpoint, and a key in hexadecimal
	maxPortBytes = 4 << 10
	maxSideBytes = 256 << 20
	portInterval = 50 * time.Millisecond // between looks for the file
)

// portIdentity is what both leaders call themselves. The key tells ports apart.
var portIdentity = hello.Identity{Role: hello.Rank, Job: "port"}

// Accept waits for one group to call [Comm.Connect] with the same path, and joins
// it to c. The other group may belong to any job of the same gompi protocol,
// however that was launched. It is a collective, and only rank 0's path is read.
//
// While it waits, Accept keeps a file at path, which must not exist yet and
// which the other group's rank 0 must be able to see. Only this user can read
// it. Whoever connects is trusted like a rank of this job.
func (c *Comm) Accept(ctx context.Context, path string, opts ...CommOption) (*Intercomm, error) {
	return c.join(ctx, coll.Accept, opts, func(own side) (side, bool, error) {
		if path == "" {
			return side{}, false, errEmptyPath
		}
		conn, err := c.s.awaitConnect(ctx, path)
		if err != nil {
			return side{}, false, err
		}
		other, err := swapSides(ctx, conn, own)
		return other, true, err
	})
}

// Connect waits until a group calls [Comm.Accept] with path, and joins c to it.
// It is a collective, and only rank 0's path is read. If several groups connect,
// each Accept takes one.
func (c *Comm) Connect(ctx context.Context, path string, opts ...CommOption) (*Intercomm, error) {
	return c.join(ctx, coll.Connect, opts, func(own side) (side, bool, error) {
		if path == "" {
			return side{}, false, errEmptyPath
		}
		for {
			other, err := c.s.tryConnect(ctx, path, own)
			if !errors.Is(err, fs.ErrNotExist) {
				return other, false, err
			}
			select {
			case <-ctx.Done():
				return side{}, false, ctx.Err()
			case <-time.After(portInterval):
			}
		}
	})
}

var errEmptyPath = invalid("path is empty")

func (s *Session) portConfig(key hello.Key) netif.Config {
	return netif.Config{
		Self: hello.New(portIdentity, s.env.Host), Key: key, Settings: s.settings,
		Loopback: s.test != nil || s.env.Launcher == "none",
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
	if err := createWhole(path, fmt.Sprintf(portFormat, listener.Endpoint(), hex.EncodeToString(key[:]))); errors.Is(err, fs.ErrExist) {
		return nil, invalid("path %q already exists; remove it unless another group is accepting on it", path)
	} else if err != nil {
		return nil, invalid("path %q: %w", path, err)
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
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Link(f.Name(), path)
}

// tryConnect gives fs.ErrNotExist if no group is accepting, or a rival got there first.
func (s *Session) tryConnect(ctx context.Context, path string, own side) (side, error) {
	endpoint, key, err := readPort(path)
	if err != nil {
		return side{}, err
	}
	var other side
	conn, err := netif.Dial(ctx, s.portConfig(key), endpoint, portIdentity)
	if err == nil {
		other, err = swapSides(ctx, conn, own)
	}
	if err == nil || ctx.Err() != nil {
		return other, err
	}
	if _, now, readErr := readPort(path); readErr != nil || now != key {
		return side{}, fs.ErrNotExist
	}
	return side{}, engine.Errorf(ErrRankFailed, "cannot reach the group that wrote %q; remove the file if its job has ended: %v", path, err)
}

func readPort(path string) (endpoint netif.Endpoint, key hello.Key, err error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a FIFO would block
	if err != nil {
		return endpoint, key, invalid("path %q: %w", path, err)
	}
	defer f.Close()
	var endpointText, keyText string
	if _, err = fmt.Fscanf(io.LimitReader(f, maxPortBytes), portFormat, &endpointText, &keyText); err == nil {
		endpoint, err = netif.ParseEndpoint(endpointText)
	}
	raw, keyErr := hex.DecodeString(keyText)
	if err != nil || keyErr != nil || len(raw) != len(key) {
		return endpoint, key, invalid("path %q is not a file that Accept wrote", path)
	}
	return endpoint, hello.Key(raw), nil
}

// swapSides sends own and returns the other leader's, and closes conn.
func swapSides(ctx context.Context, conn *netif.Conn, own side) (side, error) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	sent := make(chan error, 1)
	go func() {
		_, err := conn.Write(own.encode())
		sent <- errors.Join(err, conn.CloseWrite())
	}()
	text, err := io.ReadAll(io.LimitReader(conn, maxSideBytes))
	if err = errors.Join(err, <-sent); err != nil {
		return side{}, engine.Errorf(ErrRankFailed, "lost the other group's leader: %v", err)
	}
	return decodeSide(text)
}
