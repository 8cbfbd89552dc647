package pmixsrv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

func TestTokenWorksOnceForEachNode(t *testing.T) {
	st := startBareHead(t, 2, 1)
	st.startServer(0)
	<-st.servers[0].joined
	wrong := st.serverConfig(1)
	wrong.Token = []byte("another")
	for _, cfg := range []ServerConfig{st.serverConfig(0), wrong} {
		s := must(StartServer(cfg))
		if <-s.joined; !errors.Is(s.headErr, hello.ErrWrongKey) || s.stepKey != nil {
			t.Errorf("joining as node %d with token %q gave %v", cfg.Node, cfg.Token, s.headErr)
		}
		s.Close()
	}
	st.startServer(1)
	each(st.initAll(), (*testRank).finish)
	st.wantSuccess()
}

func TestStrayConnectionsDoNoHarm(t *testing.T) {
	st := startStep(t, 2, 1)
	for _, addr := range []string{st.addr, st.servers[0].doors[0].Addr().String()} {
		for i := range 2 * spareHandshakes {
			conn := must(net.Dial("tcp", addr))
			defer conn.Close()
			if i%4 == 0 {
				_, _ = conn.Write(bytes.Repeat([]byte("GET / HTTP/1.1\r\n"), 40))
			}
		}
	}
	each(st.initAll(), func(r *testRank) {
		st.check(<-r.fence())
		r.finish()
	})
	st.wantSuccess()
}

func TestClientsThatAreTurnedAway(t *testing.T) {
	st := startStep(t, 2, 1)
	ranks := st.initAll()
	for want, claimed := range map[string]pmix.Proc{
		"job other is not part of this step":       {Namespace: "other"},
		"rank 1 of test.1 is not on n1":            st.procs(1)[0],
		"rank 0 is already running an MPI program": st.procs(0)[0],
	} {
		target := st.target(0)
		target.Proc = claimed
		c := must(pmix.Dial(st.ctx, target, nil))
		if _, err := c.JobInfo(st.ctx, claimed); err == nil || !strings.Contains(err.Error(), want) || c.Abort(st.ctx, 1, "") == nil {
			t.Errorf("%v was told %v, want %q", claimed, err, want)
		}
		c.Close()
	}
	each(ranks, (*testRank).finish)
	st.wantSuccess()
}

func TestSocketOwner(t *testing.T) {
	for name, owner := range map[string]func(client, server netip.AddrPort) (uint32, error){
		"sock_diag": diagOwner, "either": socketOwner,
		"proc": func(client, server netip.AddrPort) (uint32, error) {
			return tableOwner(string(must(os.ReadFile("/proc/net/tcp"))), client, server)
		},
	} {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		defer l.Close()
		conn := must(net.Dial("tcp", l.Addr().String()))
		client, server := conn.LocalAddr().(*net.TCPAddr).AddrPort(), l.Addr().(*net.TCPAddr).AddrPort()
		if uid, err := owner(client, server); err != nil || int(uid) != os.Geteuid() {
			t.Errorf("%s: got user %d, %v", name, uid, err)
		}
		_ = conn.Close()
		if uid, err := owner(client, server); err == nil {
			t.Errorf("%s: a closed socket passes for user %d", name, uid)
		}
	}
}

func TestLogHasNoSecrets(t *testing.T) {
	st := startStep(t, 1, 1)
	r := st.init(0)
	r.put("key", "private value")
	r.wantValue(0, "key", "private value")
	log, key := st.log.String(), r.info.Find(pmix.KeyStepKey).(pmix.Bytes)
	if !strings.Contains(log, `rank 0: get \"key\" from rank 0`) {
		t.Errorf("the request is not logged:\n%s", log)
	}
	for _, secret := range []string{"private value", string(testToken), fmt.Sprintf("%x", key[:8]), printable(string(key))} {
		if strings.Contains(log, secret) {
			t.Errorf("the log holds %q", secret)
		}
	}
}

func TestLogLevelsAndRation(t *testing.T) {
	var host bytes.Buffer
	var user []string
	l := newLogger(zerolog.New(&host).Level(trouble), func(line string) { user = append(user, line) }, settings.LevelDebug2, "n1")
	l.printf(debug2, "fence")
	l.printf(debug3, "request")
	if host.Len() != 0 || len(user) != 1 || user[0] != "gompi: n1: fence" {
		t.Errorf("the host got %q and the user %q", &host, user)
	}
	for range 1000 {
		l.printf(trouble, "flood")
	}
	l.verdict("the cause")
	if n := strings.Count(host.String(), "flood"); n != troubleBurst || !strings.Contains(host.String(), "the cause") {
		t.Errorf("%d lines of a flood got through, or the verdict did not:\n%s", n, &host)
	}
	if allowed, _ := l.troubles.take(time.Now().Add(troubleRefill)); !allowed {
		t.Error("the ration does not refill")
	}
}

func FuzzPrintable(f *testing.F) {
	f.Add("a\r\n\x00\xff\u202e'" + strings.Repeat("é", maxText))
	f.Fuzz(func(t *testing.T, text string) {
		if got := printable(text); !utf8.ValidString(got) || strings.ContainsAny(got, "\n\r\x00\x1b\u202e") || len(got) > maxText+16 {
			t.Errorf("%q gives %q", text, got)
		}
	})
}

// fuzzStep is a two-node step on the in-memory network, whose rank 0 is running.
func fuzzStep(t *testing.T) (*simulation, *client) {
	sim := startSimulation(2, 2)
	t.Cleanup(sim.close)
	s := sim.servers[0]
	ours, theirs := net.Pipe()
	t.Cleanup(func() { _ = ours.Close() })
	go func() { _, _ = io.Copy(io.Discard, theirs) }()
	c := &client{outbox: outbox{conn: ours}, server: s, handshake: pmix.Handshake{Proc: s.jobs[0].proc(0), Format: stored, Version: "5.0.8"}}
	s.locked(func() {
		s.cfg.Environ = []string{"TMPDIR=" + t.TempDir()}
		if err := c.identify(); err != nil {
			t.Fatal(err)
		}
	})
	return sim, c
}

// No request may crash the server or leave it unable to close.
func FuzzRequest(f *testing.F) {
	all := []pmix.Proc{{Namespace: "test.1", Rank: pmix.RankWildcard}}
	begin := func(c pmix.Command) *pmix.Encoder { return stored.NewEncoder().Command(c) }
	for _, e := range []*pmix.Encoder{
		begin(pmix.CmdJobInfo), begin(pmix.CmdFinalize), begin(99), begin(pmix.CmdFence),
		begin(pmix.CmdAbort).Status(1).Text("why").Procs(nil),
		begin(pmix.CmdCommit).Scope(pmix.ScopeGlobal).Buffer(stored.NewEncoder().Item(kval("k", pmix.Int(1)))),
		begin(pmix.CmdConnect).Procs(all).Infos(nil),
		begin(pmix.CmdGet).Text("test.1").Rank(3).Infos(nil).Text("k"),
		begin(pmix.CmdRefreshCache).Text("test.1").Rank(1),
		begin(pmix.CmdLookup).Item(pmix.Uint32(0)).Keys([]string{"k"}).Infos(nil),
		begin(pmix.CmdNotify).Status(5).Range(pmix.RangeNode).Infos(nil),
		begin(pmix.CmdGroupConstruct).Text("g").Procs([]pmix.Proc{{Namespace: "test.1"}}).Infos(nil),
		begin(pmix.CmdQuery).Queries([]pmix.Query{{Keys: []string{"pmix.qry.ns"}}}),
	} {
		f.Add(e.Payload())
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		d := stored.NewDecoder(payload)
		command := d.Command()
		if command == pmix.CmdSpawn || command == pmix.CmdJobControl {
			return // these would run and remove whatever the input names
		}
		_, c := fuzzStep(t)
		c.server.locked((&request{client: c, Decoder: d, command: command}).handle)
	})
}

// Nor may any message crash the head, though only holders of the token can send one.
func FuzzHeadMessage(f *testing.F) {
	for _, m := range []*wire.Message{
		{Body: &wire.Message_Fault{Fault: &wire.Fault{Ranks: "1-2", Waiters: "0", Text: "died"}}},
		{Body: &wire.Message_Ending{Ending: &wire.Ending{Ranks: "9", How: wire.Ending_FAILED}}},
		{Body: &wire.Message_Fetch{Fetch: &wire.Fetch{}}},
		{Body: &wire.Message_Library{Library: &wire.Library{Proc: &wire.Proc{Job: 7}}}},
		{Body: &wire.Message_SlowFence{SlowFence: &wire.SlowFence{Members: []*wire.Members{{Job: 3}}}}},
		{Body: &wire.Message_Locate{Locate: &wire.Locate{Node: 1 << 31}}},
	} {
		f.Add(must(wire.Encode(m)))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, err := wire.Read(bytes.NewReader(frame))
		if err != nil || m.GetSpawn() != nil {
			return
		}
		sim, _ := fuzzStep(t)
		h := sim.head
		h.locked(func() {
			if h.fromNode(h.nodes[0], m, func(*wire.Reply) {}); !h.faults.empty() {
				h.faultText(h.firstCause())
			}
		})
	})
}

func TestAnUnansweredCommitThatFailsEndsTheJob(t *testing.T) {
	st := startStep(t, 1, 2)
	c := must(pmix.Dial(st.ctx, st.target(0), nil))
	defer c.Close()
	for _, key := range []string{"a", "b", "c"} {
		c.CommitUnanswered([]pmix.KVal{{Key: key, Value: make(pmix.Bytes, maxCommitted/3+1)}})
	}
	if report := receive(st, "a report", st.reports); !strings.Contains(report, "may commit at most") {
		t.Errorf("got %q", report)
	}
}
