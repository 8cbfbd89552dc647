package doctor

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/gompi-hpc/gompi/cmd/internal/fabric"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
)

// LinkCommand is the hidden gompi command that calls CheckLink, with a transport as its argument.
const LinkCommand = "internal-doctor-link"

// Links are the figures from one node to another, whose data has been verified.
type Links struct {
	To  string       `json:"to"`
	OFI *fabric.Link `json:"ofi,omitempty"`
	TCP *fabric.Link `json:"tcp,omitempty"`
}

// CheckLink is one task of a job that verifies and times a transport.
func CheckLink(ctx context.Context, transport string, out io.Writer) error {
	link, err := fabric.RunCheck(ctx, transport)
	if err != nil {
		return err
	}
	rank, err := strconv.Atoi(os.Getenv("SLURM_PROCID"))
	if err != nil {
		return fmt.Errorf("SLURM_PROCID: %w", err)
	}
	return reply{Link: link, Rank: rank}.send(out)
}

// runFabricJobs verifies and times libfabric, and then TCP, among the nodes that could use either.
func (ch *checker) runFabricJobs(ctx context.Context, g nodeGroup) {
	g.nodes = slices.DeleteFunc(slices.Clone(g.nodes), func(h *Host) bool { return !h.Tested || h.hasProblem(checkFabric) })
	if len(g.nodes) < 2 {
		return
	}
	ch.Progress("timing libfabric and TCP on " + hostlist.Compress(names(g.nodes)))
	overOFI := ch.runLinkJob(ctx, g, fabric.Transport, "run again with GOMPI_DEBUG=debug and FI_LOG_LEVEL=warn, or choose another provider with FI_PROVIDER")
	if overOFI == nil {
		return
	}
	overTCP := ch.runLinkJob(ctx, g, "tcp", "run again with GOMPI_DEBUG=debug, and read the node's slurmd.log")
	// Slurm numbers the tasks in its own order of the nodes.
	nodeOf := map[int]string{}
	for name, r := range overOFI {
		nodeOf[r.Rank] = name
	}
	for _, node := range g.nodes {
		r := overOFI[node.Name]
		node.Links = &Links{To: nodeOf[(r.Rank+1)%len(g.nodes)], OFI: r.Link, TCP: overTCP[node.Name].Link}
	}
}

// runLinkJob returns every node's reply, or none.
func (ch *checker) runLinkJob(ctx context.Context, g nodeGroup, transport, remedy string) map[string]reply {
	s, err := ch.startStep(ctx, append(g.srunFlags("gompi"), "--input=none"), LinkCommand, transport)
	if err != nil {
		ch.report.Host.fail(checkSlurm, err.Error(), "put Slurm's commands on PATH")
		return nil
	}
	replies := s.collect(len(g.nodes))
	reason := s.finish()
	if !slices.ContainsFunc(g.nodes, func(h *Host) bool { return replies[h.Name].Link == nil }) {
		return replies
	}
	for _, node := range g.nodes {
		node.warn(checkFabric, "the job over "+transport+" failed: "+reason, remedy)
	}
	return nil
}

// requireLinks keeps a node that was not timed from passing in silence.
func requireLinks(nodes []*Host) {
	for _, h := range nodes {
		if h.Links == nil && h.Problems == nil {
			h.warn(checkFabric, "libfabric was not timed, since no other node of its job was fit for that", "check two or more nodes of one partition together")
		}
	}
}

func writeLinks(table io.Writer, nodes []*Host) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(h *Host) bool { return h.Links == nil })
	if len(nodes) > 0 {
		fmt.Fprint(table, "\nLINK\tPROVIDER\tDATA\tOVER LIBFABRIC\tOVER TCP\n")
	}
	for _, h := range nodes {
		overTCP := "-"
		if h.Links.TCP != nil {
			overTCP = h.Links.TCP.String()
		}
		fmt.Fprintf(table, "%s to %s\t%v\tverified\t%v\t%s\n", h.Name, h.Links.To, h.Links.OFI.Provider, h.Links.OFI, overTCP)
	}
}
