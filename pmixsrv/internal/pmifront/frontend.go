// Package pmifront serves PMI-1 and PMI-2 to a server's ranks, for MPICH and its relatives.
//
// Each rank inherits a socket, or else connects to a port (port.go). One goroutine answers its requests
// one at a time (session.go), by calls on its server.Rank (blocking.go). Each program that a rank runs opens
// with a PMI-1 init line, which chooses PMI-1 or PMI-2 until it finalizes. MPICH finalizes only as it
// exits, and repeats the init line for each MPI session until then.
//
// There are no group barriers (PMI 1.2), and no reading of another job's store. The encoding is in package pmi.
package pmifront

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// outerVariables start those of an outer launcher that would outrank this server's.
var outerVariables = []string{"PMI_FD=", "PMI_PORT=", "PMI_ID=", "PMI_JOBID=", "PMI_SPAWNED="}

// Frontend implements server.Frontend. The server's mutex guards it.
type Frontend struct {
	server    *server.Server
	byPort    bool
	sharedEnv []string // what every rank gets
	jobs      map[uint32]*jobState
}

// jobState is what a job's ranks on this node share.
type jobState struct {
	attributes map[attributeName]string // PMI-2's node attributes
	readers    map[attributeName][]func()
	mapping    func() string
	node       func() int // this node's number in the mapping
}

// An attributeName includes the run, so that a reader waits for the new value and does not take the last program's.
type attributeName struct {
	run uint32
	key string
}

// New returns a front end for s, which has not been started.
func New(s *server.Server, loaded settings.Settings) *Frontend {
	f := &Frontend{server: s, byPort: loaded.PMIPort, jobs: map[uint32]*jobState{}}
	// MPICH 5 aborts if it has to choose between PMI and PMIx.
	if _, set := execargs.LookupEnv(s.Config.Environ, "MPIR_CVAR_PMI_VERSION"); !set {
		f.sharedEnv = []string{"MPIR_CVAR_PMI_VERSION=1"}
	}
	return f
}

// Register implements server.Frontend.
func (f *Frontend) Register(r *server.Rank, pmi *os.File, environ []string) ([]string, error) {
	var own []string
	var err error
	if f.byPort {
		own, err = f.listen(r)
	} else if pmi != nil {
		err = f.serve(r, pmi)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve PMI to %v: %w", r, err)
	}
	own = append(own, "PMI_RANK="+strconv.Itoa(r.Number), "PMI_SIZE="+strconv.Itoa(r.Job().Size))
	if r.Job().Parent != nil {
		own = append(own, "PMI_SPAWNED=1")
	}
	return server.Overlay(environ, outerVariables, append(own, f.sharedEnv...)), nil
}

func (f *Frontend) serve(r *server.Rank, file *os.File) error {
	conn, err := socket.FileConn(file)
	if err != nil {
		return netif.ExplainLimit(err)
	}
	if err := conn.IdentifySenders(); err != nil {
		return errors.Join(err, conn.Close())
	}
	r.CloseWhenGone(conn)
	c := &session{server: f.server, rank: r, job: f.stateOf(r.Job()), conn: conn}
	go func() {
		c.serve()
		_ = conn.Close()
		f.server.Do(func() { r.Disconnected(nil) })
	}()
	return nil
}

func (f *Frontend) stateOf(j *jobmap.Job) *jobState {
	if f.jobs[j.ID] == nil {
		f.jobs[j.ID] = &jobState{
			attributes: map[attributeName]string{}, readers: map[attributeName][]func(){},
			mapping: sync.OnceValue(func() string { return jobmap.ProcessMapping(j.Ranks) }),
			node:    sync.OnceValue(func() int { return slices.Index(jobmap.NodesInOrder(j.Ranks), f.server.Config.Node) }),
		}
	}
	return f.jobs[j.ID]
}

// Close implements server.Frontend. Each rank has closed its own socket.
func (f *Frontend) Close(time.Time) {}

var mpiObject = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^libmpi(?:ch)?\.so\.([\d.]+)$`) })

// mappedLibrary describes a PMI client, given the files that it has mapped.
func mappedLibrary(protocol string, files []string) *wire.Library {
	for _, file := range files {
		if match := mpiObject().FindStringSubmatch(filepath.Base(file)); match != nil {
			description := fmt.Sprintf("MPICH or a derivative (%s, %s)", match[0], protocol)
			return &wire.Library{Family: "PMI", Version: match[1], Description: description}
		}
	}
	return &wire.Library{Family: "PMI", Description: fmt.Sprintf("MPICH or another %s client", protocol)}
}
