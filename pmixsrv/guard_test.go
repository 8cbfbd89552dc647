package pmixsrv

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/pmixfront"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
)

func TestTokenWorksOnceForEachNode(t *testing.T) {
	st := startBareHead(t, 2, 1)
	st.startServer(0)
	<-st.servers[0].core.Joined()
	wrong := st.serverConfig(1)
	wrong.Token = []byte("another")
	for _, cfg := range []ServerConfig{st.serverConfig(0), wrong} {
		network := &tap{}
		s := must(startServer(cfg, network))
		<-s.core.Joined()
		if !errors.Is(network.dialErr, hello.ErrWrongKey) || s.core.Step().Key != nil {
			t.Errorf("joining as node %d with token %q gave %v", cfg.Node, cfg.Token, network.dialErr)
		}
		s.Close()
	}
	st.startServer(1)
	each(st.initAll(), (*testRank).finish)
	st.wantSuccess()
}

func TestStrayConnectionsDoNoHarm(t *testing.T) {
	st := startStep(t, 2, 1)
	for _, addr := range []string{st.addr, st.target(0).Address.String()} {
		for i := range 2 * pmixfront.SpareHandshakes {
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
		"job other is not part of this step":         {Namespace: "other"},
		"rank 1 of test.1 is not on n1":              st.procs(1)[0],
		"the rank is already running an MPI program": st.procs(0)[0],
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

func TestLogHasNoSecrets(t *testing.T) {
	st := startStep(t, 1, 1)
	r := st.init(0)
	r.put("key", "private value")
	r.wantValue(0, "key", "private value")
	log, key := st.log.String(), r.info.Find(pmix.KeyStepKey).(pmix.Bytes)
	if !strings.Contains(log, `rank 0: get \"key\" from rank 0`) {
		t.Errorf("the request is not logged:\n%s", log)
	}
	for _, secret := range []string{"private value", string(testToken), fmt.Sprintf("%x", key[:8]), steplog.Printable(string(key))} {
		if strings.Contains(log, secret) {
			t.Errorf("the log holds %q", secret)
		}
	}
}

func TestAnUnansweredCommitThatFailsEndsTheJob(t *testing.T) {
	st := startStep(t, 1, 2)
	c := must(pmix.Dial(st.ctx, st.target(0), nil))
	defer c.Close()
	for _, key := range []string{"a", "b", "c"} {
		c.CommitUnanswered([]pmix.KVal{{Key: key, Value: make(pmix.Bytes, server.MaxCommitted/3+1)}})
	}
	if report := receive(st, "a report", st.reports); !strings.Contains(report, "may commit at most") {
		t.Errorf("got %q", report)
	}
}
