package pmixfront

import (
	"bytes"
	"context"
	"os/exec"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
)

// Open MPI ranks each discover the node's hardware, which reads every PCI device and is a third of
// their start-up, unless they are given it. hwloc's own tool does that once, where it is installed.
const (
	keyTopology      = "pmix.hwlocxml2"
	topologyTool     = "lstopo-no-graphics"
	topologyMinRanks = 3 // fewer are as quick on their own
	topologyLimit    = 5 * time.Second
	maxTopology      = 4 << 20
)

// discoverTopology blocks. It returns hwloc 2's XML, or nothing.
func discoverTopology(s *server.Server) string {
	tool, err := server.FindProgram(topologyTool, "/usr/bin", s.Config.Environ)
	if err != nil || s.Config.LocalRanks < topologyMinRanks {
		return ""
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(s.Context(), topologyLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool, "--of", "xml", "-")
	cmd.Env, cmd.WaitDelay = s.Config.Environ, grace.Tick
	xml, err := cmd.Output()
	if err != nil || len(xml) > maxTopology || !bytes.Contains(xml, []byte(`<topology version="2.`)) {
		s.Log.Printf(steplog.Debug, "%s gave no usable topology, so each rank finds its own (error: %v)", tool, err)
		return ""
	}
	s.Log.Printf(steplog.Debug, "found the node's topology in %v", steplog.Since(began))
	return string(xml)
}
