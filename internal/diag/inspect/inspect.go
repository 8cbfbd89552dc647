// Package inspect lets `gompi inspect` reach a running job on the same host.
//
// A job's head and servers each Listen on an abstract Unix socket, which leaves
// no file. The command finds them by name with Jobs, and calls Ask. Each side
// checks the other's user id with the kernel. The package does not cross hosts.
package inspect

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/net/socket"
)

const (
	// A socket is named "@gompi-inspect/JOB/RANDOM", so that nobody can take its name first.
	socketPrefix = "gompi-inspect/"
	// Timeout bounds one inspection.
	Timeout     = 30 * time.Second
	maxRequest  = 1 << 10
	maxResponse = 64 << 20
)

// Request is what the command asks for.
type Request struct {
	Stacks bool `json:"stacks,omitempty"`
}

// Response holds a report or the reason why there is none.
type Response struct {
	Report *stall.Report `json:"report,omitempty"`
	Error  string        `json:"error,omitempty"`
}

// ErrNotHere means that no process of the job listens on this host.
var ErrNotHere = errors.New("no such job on this host")

// Listen serves a job's owner and root, one at a time, until stop is called.
func Listen(job string, answer func(context.Context, Request) Response) (stop func(), err error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@" + socketPrefix + job + "/" + rand.Text()[:12]})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for ctx.Err() == nil {
			if conn, err := listener.AcceptUnix(); err == nil {
				serve(ctx, conn, answer)
			} else if !errors.Is(err, net.ErrClosed) {
				time.Sleep(100 * time.Millisecond) // out of descriptors
			}
		}
	})
	return func() {
		cancel()
		_ = listener.Close()
		serving.Wait()
	}, nil
}

func serve(ctx context.Context, conn *net.UnixConn, answer func(context.Context, Request) Response) {
	defer conn.Close()
	// Another user's connection is closed unread, and so cannot keep the owner waiting.
	if peer, err := socket.PeerOf(conn); err != nil || peer.Uid != 0 && int(peer.Uid) != os.Geteuid() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var request Request
	if json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&request) == nil {
		_ = json.NewEncoder(conn).Encode(answer(ctx, request)) // the command reports a short answer
	}
}

// Job is one listener on this host.
type Job struct {
	Name   string
	Owner  int
	socket string
}

// Jobs lists the listeners on this host, whoever owns them. A job may have several.
func Jobs() ([]Job, error) {
	names, err := socket.LocalListeners(socketPrefix)
	if err != nil {
		return nil, err
	}
	var jobs []Job
	for _, name := range names {
		job := Job{socket: "@" + name}
		job.Name, _, _ = strings.Cut(strings.TrimPrefix(name, socketPrefix), "/")
		if conn, owner, err := job.dial(); err == nil {
			job.Owner = owner
			jobs = append(jobs, job)
			_ = conn.Close()
		}
	}
	return jobs, nil
}

func (j Job) dial() (*net.UnixConn, int, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: j.socket})
	if err != nil {
		return nil, 0, err
	}
	owner, err := socket.PeerOf(conn)
	if err != nil {
		return nil, 0, errors.Join(err, conn.Close())
	}
	return conn, int(owner.Uid), nil
}

// Ask returns the job's report.
func (j Job) Ask(request Request) (*stall.Report, error) {
	conn, owner, err := j.dial()
	if err != nil {
		return nil, fmt.Errorf("the job has just ended: %w", err)
	}
	defer conn.Close()
	if owner != j.Owner {
		return nil, ErrNotHere
	}
	if err := errors.Join(conn.SetDeadline(time.Now().Add(Timeout)), json.NewEncoder(conn).Encode(request)); err != nil {
		return nil, fmt.Errorf("the job refused the request: %w", err)
	}
	return ReadResponse(conn)
}

// ReadResponse returns the report in an encoded Response.
func ReadResponse(r io.Reader) (*stall.Report, error) {
	var response Response
	switch err := json.NewDecoder(io.LimitReader(r, maxResponse)).Decode(&response); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("the job did not answer in %v; it may be suspended", Timeout)
	case err != nil:
		return nil, fmt.Errorf("the job gave no report: %w", err)
	case response.Error == ErrNotHere.Error():
		return nil, ErrNotHere
	case response.Report == nil:
		return nil, errors.New(response.Error)
	}
	return response.Report, nil
}
