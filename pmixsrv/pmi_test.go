package pmixsrv

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/pmi"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/rankset"
)

// pmiRank is the client's end of a PMI socket.
type pmiRank struct {
	st   *testStep
	conn net.Conn
	in   *bufio.Reader
}

// startPMIStep puts one rank on each node.
func startPMIStep(t *testing.T, nodes int) (*testStep, []pmiRank) {
	st := startBareHead(t, nodes, 1)
	var ranks []pmiRank
	for node := range nodes {
		pair := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
		st.servers[node] = must(StartServer(st.serverConfig(node)))
		st.envs[node] = must(st.servers[node].Register(node, os.NewFile(uintptr(pair[0]), "server"), nil))
		file := os.NewFile(uintptr(pair[1]), "client")
		conn := must(net.FileConn(file))
		deadline, _ := st.ctx.Deadline()
		st.check(conn.SetDeadline(deadline))
		st.check(file.Close())
		t.Cleanup(func() { _ = conn.Close() })
		ranks = append(ranks, pmiRank{st, conn, bufio.NewReader(conn)})
	}
	return st, ranks
}

func (r pmiRank) send(line string) { _ = must(io.WriteString(r.conn, line+"\n")) }

func (r pmiRank) expect(want string) {
	r.st.t.Helper()
	if got, err := r.in.ReadString('\n'); got != want+"\n" {
		r.st.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

// say takes requests and their replies in turn.
func (r pmiRank) say(lines ...string) {
	r.st.t.Helper()
	for pair := range slices.Chunk(lines, 2) {
		r.send(pair[0])
		r.expect(pair[1])
	}
}

func (r pmiRank) init() {
	r.st.t.Helper()
	r.say("cmd=init pmi_version=1 pmi_subversion=2", "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0")
}

func TestPMIRanksRunProgramsInTurn(t *testing.T) {
	st, ranks := startPMIStep(t, 2)
	for run := range 2 {
		for i, r := range ranks {
			r.say("cmd=get_maxes", "cmd=refused rc=1")
			r.init()
			r.say(fmt.Sprintf("cmd=put kvsname=test.1 key=k%d value=run=%d", i, run), "cmd=put_result rc=0")
			r.send("cmd=barrier_in")
		}
		for i, r := range ranks {
			r.expect("cmd=barrier_out rc=0")
			r.say(
				fmt.Sprintf("cmd=get kvsname=test.1 key=k%d", 1-i), fmt.Sprintf("cmd=get_result value=run=%d rc=0", run),
				"cmd=get kvsname=another key=k0", "cmd=get_result rc=1",
				"cmd=get kvsname=test.1 key=PMI_process_mapping", "cmd=get_result value=(vector,(0,2,1)) rc=0",
				"cmd=get_universe_size", "cmd=universe_size size=2 rc=0",
				"cmd=get_ranks2hosts", "cmd=unsupported rc=1",
				"cmd=finalize", "cmd=finalize_ack rc=0",
			)
		}
	}
	if log := st.log.String(); !strings.Contains(log, "get_ranks2hosts, which is not supported") || strings.Contains(log, "run=") {
		t.Errorf("the log must name the unknown request, and no value:\n%s", log)
	}
	st.exit(0, 0)
	st.exit(1, 0)
	st.wantSuccess()
}

func TestChildOnThePMISocketLeavesTheRankAlone(t *testing.T) {
	st, ranks := startPMIStep(t, 1)
	r := ranks[0]
	r.init()
	r.say("cmd=init pmi_version=1 pmi_subversion=1", "cmd=refused rc=1")
	r.send("cmd=abort exitcode=15")
	r.say("cmd=barrier_in", "cmd=barrier_out rc=0", "cmd=finalize", "cmd=finalize_ack rc=0")
	st.exit(0, 0)
	st.wantSuccess()
}

func TestOversizedPMIRequestEndsTheJob(t *testing.T) {
	st, ranks := startPMIStep(t, 1)
	ranks[0].init()
	_, _ = io.WriteString(ranks[0].conn, "cmd=put key=k value="+strings.Repeat("x", 2*pmi.MaxMessage)) // the server hangs up midway
	if got := receive(st, "a report", st.reports); !strings.Contains(got, "rank 0 on n1") || !strings.Contains(got, "more than 262144 bytes") {
		t.Errorf("got %q", got)
	}
}

// placeByMapping reads a mapping as MPICH does.
func placeByMapping(text string, size int) (nodeOf []int) {
	triples := strings.Split(strings.TrimPrefix(text, "(vector,("), "),(")
	for i := 0; len(nodeOf) < size; i++ {
		var first, nodes, perNode int
		_ = must(fmt.Sscanf(triples[i%len(triples)], "%d,%d,%d", &first, &nodes, &perNode))
		for node := range nodes {
			nodeOf = append(nodeOf, slices.Repeat([]int{first + node}, perNode)...)
		}
	}
	return nodeOf[:size]
}

func TestProcessMapping(t *testing.T) {
	for want, blocks := range map[string][]rankset.Block{
		"(vector,(0,1000,64))":     {{Nodes: 1000, PerNode: 64, Rounds: 1}},
		"(vector,(0,1000,1))":      {{Nodes: 1000, PerNode: 1, Rounds: 500}, {Nodes: 7, PerNode: 1, Rounds: 1}},
		"(vector,(0,1,3),(1,1,2))": {{FirstNode: 5, Nodes: 1, PerNode: 3, Rounds: 1}, {FirstNode: 2, Nodes: 1, PerNode: 2, Rounds: 1}},
		"":                         {{Nodes: 3, PerNode: 1, Rounds: 500}, {Nodes: 2, PerNode: 1, Rounds: 2}},
	} {
		if got := processMapping(must(rankset.FromBlocks(blocks...))); got != want {
			t.Errorf("%v: got %q, want %q", blocks, got, want)
		}
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 3))
		period, nodes := make([]int, 1+random.IntN(30)), 0
		for i := range period {
			period[i] = random.IntN(min(nodes+1, 5))
			nodes = max(nodes, period[i]+1)
		}
		want := append(slices.Repeat(period, 1+random.IntN(3)), period[:random.IntN(len(period))]...)
		text := processMapping(rankset.NewMap(want))
		if text == "" || !slices.Equal(placeByMapping(text, len(want)), want) {
			t.Fatalf("seed %d: %q does not describe %v", seed, text, want)
		}
	}
}

func TestPMI2SpawnSplitsPrograms(t *testing.T) {
	request := pmi.New("spawn").With("ncmds", "2").
		With("subcmd", "a").With("maxprocs", "2").With("argv0", "x").With("argv1", "y;z").
		With("subcmd", "b").With("maxprocs", "1").With("infokey0", "wdir").With("infoval0", "/d").With("infokey1", "host").With("infoval1", "n2")
	want := []pmix.App{
		{Command: "a", Args: []string{"a", "x", "y;z"}, Count: 2, Infos: []pmix.Info{{Key: keyHost, Value: pmix.String("")}}},
		{Command: "b", Args: []string{"b"}, Count: 1, Dir: "/d", Infos: []pmix.Info{{Key: keyHost, Value: pmix.String("n2")}}},
	}
	if diff := cmp.Diff(want, appsV2(request)); diff != "" {
		t.Error(diff)
	}
}
