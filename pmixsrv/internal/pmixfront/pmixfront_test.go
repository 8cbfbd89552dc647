package pmixfront

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/framed"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/head"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

func startClient(t *testing.T) *client {
	return startClientOf(t, head.Job{Name: "test.1", Nodes: []string{"n1", "n2"}, Ranks: [][]int{{0, 1}, {2, 3}}})
}

// startClientOf starts a step, and returns the client of rank 0. Only its node has a server.
func startClientOf(t *testing.T, job head.Job) *client {
	sink := func() net.Conn {
		ours, theirs := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, theirs) }()
		t.Cleanup(func() { _ = ours.Close() })
		return ours
	}
	h := must(head.New(head.Config{Job: job, Environ: []string{"GOMPI_CONF=/dev/null"}}))
	ends := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0))
	s := server.New(server.Config{
		JobName: job.Name, JobSize: len(slices.Concat(job.Ranks...)), NodeName: "n1", LocalRanks: len(job.Ranks[0]),
		Environ:   []string{"TMPDIR=" + t.TempDir()},
		HeadRelay: os.NewFile(uintptr(ends[0]), "server"), PeerRelay: func(int) link.Relay { return sink() },
	}, settings.Defaults(), nil)
	f := newFrontend(s)
	s.Start(f)
	relays := []link.Relay{os.NewFile(uintptr(ends[1]), "head")}
	for range job.Nodes[1:] {
		relays = append(relays, sink())
	}
	h.ServeRelays(relays)
	t.Cleanup(func() {
		h.Cancel()
		h.Close()
		s.Close()
	})
	<-s.Joined()
	hello := pmix.Handshake{Proc: pmix.Proc{Namespace: job.Name}, Format: wire.Values, Version: "5.0.8"}
	c := &client{out: framed.NewQueue(sink()), front: f, server: s, handshake: hello}
	s.Do(func() { c.identify() })
	if c.refusal != nil {
		t.Fatal(c.refusal)
	}
	return c
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

// No request may crash the server or leave it unable to close.
func FuzzRequest(f *testing.F) {
	all := []pmix.Proc{{Namespace: "test.1", Rank: pmix.RankWildcard}}
	begin := func(c pmix.Command) *pmix.Encoder { return wire.Values.NewEncoder().Command(c) }
	for _, e := range []*pmix.Encoder{
		begin(pmix.CmdJobInfo), begin(pmix.CmdFinalize), begin(99), begin(pmix.CmdFence),
		begin(pmix.CmdAbort).Status(1).Text("why").Procs(nil),
		begin(pmix.CmdCommit).Scope(pmix.ScopeGlobal).Buffer(wire.Values.NewEncoder().Item(kval("k", pmix.Int(1)))),
		begin(pmix.CmdConnect).Procs(all).Infos(nil),
		begin(pmix.CmdGet).Text("test.1").Rank(3).Infos(nil).Text("k"),
		begin(pmix.CmdGet).Text("test.1").Rank(pmix.RankWildcard).Infos(nil).Text(keyNodeList),
		begin(pmix.CmdResolveNodes).Text(""), begin(pmix.CmdResolvePeers).Text("n2").Text("test.1"),
		begin(pmix.CmdRefreshCache).Text("test.1").Rank(1),
		begin(pmix.CmdLookup).Item(pmix.Uint32(0)).Keys([]string{"k"}).Infos(nil),
		begin(pmix.CmdNotify).Status(5).Range(pmix.RangeNode).Infos(nil),
		begin(pmix.CmdGroupConstruct).Text("g").Procs([]pmix.Proc{{Namespace: "test.1"}}).Infos(nil),
		begin(pmix.CmdQuery).Queries([]pmix.Query{{Keys: []string{"pmix.qry.ns"}}}),
	} {
		f.Add(e.Payload())
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		d := wire.Values.NewDecoder(payload)
		command := d.Command()
		if command == pmix.CmdSpawn || command == pmix.CmdJobControl {
			return // these would run and remove whatever the input names
		}
		c := startClient(t)
		c.server.Do((&request{client: c, Decoder: d, command: command}).handle)
	})
}

func TestCloseRemovesFiles(t *testing.T) {
	s, dir := startClient(t).server, t.TempDir()
	for _, name := range []string{"tree/a/b", "shared/other", "emptied/file"} {
		check(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	var scratch string
	s.Do(func() {
		scratch = s.Files.ScratchDir()
		dirs := func(list string) pmix.Info { return pmix.Info{Key: pmix.KeyCleanupDir, Value: pmix.String(list)} }
		check(t, registerCleanup(&s.Files, pmix.Infos{dirs(dir + "/tree"), {Key: keyCleanupRecursive, Value: pmix.Bool(true)}}))
		check(t, registerCleanup(&s.Files, pmix.Infos{dirs(dir + "/shared," + dir + "/emptied"), {Key: pmix.KeyCleanupFile, Value: pmix.String(dir + "/emptied/file")}}))
		if err := registerCleanup(&s.Files, pmix.Infos{dirs("relative")}); !errors.Is(err, pmix.StatusBadParameter) {
			t.Errorf("a relative path gave %v", err)
		}
	})
	s.Close()
	if left := must(filepath.Glob(dir + "/*")); !slices.Equal(left, []string{dir + "/shared"}) {
		t.Errorf("left %q, want only the directory that holds another's file", left)
	}
	if _, err := os.Stat(scratch); scratch == "" || !os.IsNotExist(err) {
		t.Errorf("scratch directory %q: %v", scratch, err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
