package pmixsrv

import (
	"bytes"
	"context"
	"os/exec"
	"time"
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
func (s *Server) discoverTopology() string {
	tool, err := findProgram(topologyTool, "/usr/bin", s.cfg.Environ)
	if err != nil || s.cfg.LocalRanks < topologyMinRanks {
		return ""
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(s.ctx, topologyLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool, "--of", "xml", "-")
	cmd.Env, cmd.WaitDelay = s.cfg.Environ, tick
	xml, err := cmd.Output()
	if err != nil || len(xml) > maxTopology || !bytes.Contains(xml, []byte(`<topology version="2.`)) {
		s.log.printf(debug, "%s gave no usable topology, so each rank finds its own (error: %v)", tool, err)
		return ""
	}
	s.log.printf(debug, "found the node's topology in %v", since(began))
	return string(xml)
}
