package pmixsrv

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/proto/pmi"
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
		st.taps[node] = &tap{}
		st.servers[node] = must(startServer(st.serverConfig(node), st.taps[node]))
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

// startChild starts a process that copies to the rank's socket what is written to it.
func (r pmiRank) startChild() (*exec.Cmd, io.Writer) {
	socket := must(r.conn.(*net.UnixConn).File())
	defer socket.Close()
	child := exec.CommandContext(r.st.ctx, "cat")
	child.Stdout = socket
	input := must(child.StdinPipe())
	r.st.check(child.Start())
	r.st.check(unix.SetNonblock(int(socket.Fd()), true)) // Start has cleared that for r.conn too
	r.st.t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
	return child, input
}

// The requests that open and abort a conversation, and the answer to the first.
var pmiDialects = map[string]struct{ init, welcome, abort string }{
	"PMI-1": {"cmd=init pmi_version=1 pmi_subversion=1", "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0", "cmd=abort exitcode=1\n"},
	"PMI-2": {"cmd=init pmi_version=2 pmi_subversion=0", "cmd=response_to_init pmi_version=2 pmi_subversion=0 rc=0", "10    cmd=abort;"},
}

func TestPMIRanksRunProgramsInTurn(t *testing.T) {
	st, ranks := startPMIStep(t, 2)
	for run, store := range []string{"test.1", "test.1.run2"} {
		for i, r := range ranks {
			r.say("cmd=get_maxes", "cmd=refused rc=1")
			r.init()
			r.say("cmd=get_my_kvsname", "cmd=my_kvsname kvsname="+store+" rc=0")
			r.say(fmt.Sprintf("cmd=put kvsname=%s key=k%d value=run=%d", store, i, run), "cmd=put_result rc=0")
			r.send("cmd=barrier_in")
		}
		for i, r := range ranks {
			r.expect("cmd=barrier_out rc=0")
			r.say(
				fmt.Sprintf("cmd=get kvsname=%s key=k%d", store, 1-i), fmt.Sprintf("cmd=get_result value=run=%d rc=0", run),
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
	st.wantRefusal("get_ranks2hosts, which is not supported")
	st.exit(0, 0)
	st.exit(1, 0)
	st.wantSuccess()
}

func TestPMI2NodeAttributesEndWithTheirProgram(t *testing.T) {
	st, ranks := startPMIStep(t, 1)
	r := ranks[0]
	ask := func(request string) pmi.Message {
		must(fmt.Fprintf(r.conn, "%-6d%s", len(request), request))
		return must(pmi.ReadV2(r.in))
	}
	for run := range 2 {
		r.say(pmiDialects["PMI-2"].init, pmiDialects["PMI-2"].welcome)
		if reply := ask("cmd=info-getnodeattr;key=segment;wait=FALSE;"); reply.Get("found") != "FALSE" {
			t.Errorf("program %d finds an attribute that it has not put: %v", run, reply)
		}
		ask("cmd=info-putnodeattr;key=segment;value=mine;")
		if reply := ask("cmd=info-getnodeattr;key=segment;wait=TRUE;"); reply.Get("value") != "mine" {
			t.Errorf("program %d does not find its attribute: %v", run, reply)
		}
		ask("cmd=finalize;")
	}
	st.exit(0, 0)
	st.wantSuccess()
}

// wantRefusal takes the next report.
func (st *testStep) wantRefusal(reason string) {
	st.t.Helper()
	if got := receive(st, "refusal", st.reports); !strings.HasPrefix(got, "gompi: rank") || !strings.Contains(got, reason) {
		st.t.Errorf("got %q, want a refusal with %q", got, reason)
	}
}

func TestChildOnThePMISocketLeavesTheRankAlone(t *testing.T) {
	st, ranks := startPMIStep(t, 1)
	r := ranks[0]
	r.init()
	child, input := r.startChild()
	must(fmt.Fprint(input, "cmd=init pmi_version=1 pmi_subversion=1\ncmd=get_appnum\ncmd=abort exitcode=15\n"))
	r.expect("cmd=refused rc=1")
	r.expect("cmd=refused rc=1")
	if err := child.Wait(); fmt.Sprint(err) != "signal: killed" {
		t.Errorf("the child ended with %v", err)
	}
	st.wantRefusal("already running an MPI program")
	r.say("cmd=barrier_in", "cmd=barrier_out rc=0", "cmd=finalize", "cmd=finalize_ack rc=0")
	st.exit(0, 0)
	st.wantSuccess()
}

func TestPMIProcessMayInitForEachSession(t *testing.T) {
	for name, dialect := range pmiDialects {
		t.Run(name, func(t *testing.T) {
			st, ranks := startPMIStep(t, 1)
			r := ranks[0]
			r.say(dialect.init, dialect.welcome, dialect.init, dialect.welcome)
			_, child := r.startChild()
			must(fmt.Fprintln(child, dialect.init))
			r.expect("cmd=refused rc=1")
			st.wantRefusal("already running an MPI program")
			r.say(dialect.init, dialect.welcome)
			r.say("cmd=finalize", "cmd=finalize_ack rc=0")
			st.exit(0, 0)
			st.wantSuccess()
		})
	}
}

func TestPMIProcessThatAbortsIsStoppedAndThenKilled(t *testing.T) {
	for name, dialect := range pmiDialects {
		t.Run(name, func(t *testing.T) {
			st, ranks := startPMIStep(t, 1)
			child, input := ranks[0].startChild()
			must(fmt.Fprintln(input, dialect.init))
			ranks[0].expect(dialect.welcome)
			var status syscall.WaitStatus
			st.taps[0].mu.Lock() // so there is no verdict yet
			must(fmt.Fprint(input, dialect.abort))
			must(syscall.Wait4(child.Process.Pid, &status, syscall.WUNTRACED, nil))
			st.taps[0].mu.Unlock()
			if !status.Stopped() {
				t.Fatalf("want it stopped, got the status %#x", status)
			}
			if err := child.Wait(); fmt.Sprint(err) != "signal: killed" {
				t.Errorf("it ended with %v", err)
			}
			st.exit(0, 0)
			st.wantVerdict("rank 0 on n1 aborted with code 1", 1)
		})
	}
}

func TestOversizedPMIRequestEndsTheJob(t *testing.T) {
	st, ranks := startPMIStep(t, 1)
	ranks[0].init()
	_, _ = io.WriteString(ranks[0].conn, "cmd=put key=k value="+strings.Repeat("x", 2*pmi.MaxMessage)) // the server hangs up midway
	if got := receive(st, "a report", st.reports); !strings.Contains(got, "rank 0 on n1") || !strings.Contains(got, "more than 262144 bytes") {
		t.Errorf("got %q", got)
	}
}
