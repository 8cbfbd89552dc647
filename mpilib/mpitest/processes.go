//go:build linux && !gompi_portable

package mpitest

import (
	"context"
	"encoding/gob"
	"flag"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess/client"
	"github.com/gompi-hpc/gompi/mpilib/internal/fault"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// callVariable tells a re-executed test binary which call of RunProcesses it is a rank of.
const callVariable = "GOMPI_INTERNAL_TEST_CALL"

// RunProcesses runs f as each of n ranks, each a process of its own, which
// exercises the transports that a real job uses. The first rank to fail ends the rest.
//
// Each process runs the test binary again, with only this test selected. The
// test's code before the call therefore runs in every process, and must reach
// the call again; its code after the call runs only in the original process. The
// ranks share no memory with the test, and t.TempDir differs in each.
//
// It needs Linux. Elsewhere it skips the test.
func RunProcesses(t *testing.T, n int, f func(*testing.T, *mpi.Comm), opts ...Option) {
	t.Helper()
	o := optionsOf(t, n, opts)
	call := nextCall(t)
	switch os.Getenv(callVariable) {
	case "":
		supervise(t, n, call, o)
	case call:
		beRank(t, f, o)
	}
}

// calls counts each running test's calls of RunProcesses.
var calls sync.Map

func nextCall(t *testing.T) string {
	earlier, seen := calls.LoadOrStore(t, 0)
	if !seen {
		t.Cleanup(func() { calls.Delete(t) })
	}
	count, _ := earlier.(int)
	calls.Store(t, count+1)
	return fmt.Sprint(t.Name(), " ", count)
}

// testFlags selects t alone, and passes on the flags that change what it does.
func testFlags(t *testing.T) []string {
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	flags := []string{"-test.v", "-test.run=" + strings.Join(levels, "/")}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.short" || f.Name == "test.gocoverdir" {
			flags = append(flags, "-"+f.Name+"="+f.Value.String())
		}
	})
	return flags
}

func supervise(t *testing.T, n int, call string, o options) {
	t.Helper()
	j := &job{t: t}
	store := client.NewStore(fmt.Sprint("test.", os.Getpid()), n)
	var processes []*process
	for i, node := range o.nodeOf(n) {
		p, err := startProcess(testFlags(t), call, i, n, node)
		if err != nil {
			j.stop()
			for _, started := range processes {
				_ = started.wait(store) // it was just killed
			}
			t.Fatalf("mpitest: cannot start rank %d: %v", i, err)
		}
		processes = append(processes, p)
		j.ranks = append(j.ranks, &rank{job: j, activity: p.activity, stop: p.kill})
	}

	ctx, giveUp := context.WithCancelCause(context.Background())
	var ranks, watcher sync.WaitGroup
	watcher.Go(func() { j.watch(ctx, giveUp, o.stallAfter) })
	for i, p := range processes {
		ranks.Go(func() {
			err := p.wait(store)
			if err != nil {
				how := err.Error()
				j.ranks[i].ended.Store(&how)
				j.explain.Do(func() { giveUp(fmt.Errorf("gompi: rank %d failed; %s", i, j.describe(j.survey(), 0))) })
			}
			t.Run(fmt.Sprint("rank", i), func(t *testing.T) {
				_, _ = fmt.Fprint(t.Output(), p.transcript())
				if err != nil {
					t.Fail()
				}
			})
		})
	}
	ranks.Wait()
	giveUp(errOver)
	watcher.Wait()
}

// beRank is RunProcesses in a re-executed binary. It ends the test.
func beRank(t *testing.T, f func(*testing.T, *mpi.Comm), o options) {
	t.Helper()
	inquiries, err := socketConn(os.NewFile(inquiryFD, "inquiries"))
	if err != nil {
		t.Fatal(err)
	}
	self, err := core.Open(context.Background(), o.config())
	if err != nil {
		t.Fatal(err)
	}
	fault.ProcessSession.Store(self)
	session := (*mpi.Session)(self)
	go answerInquiries(inquiries, self)
	returned := false
	defer func() {
		if !returned && !t.Skipped() {
			return // Close would wait for ranks that wait for this one
		}
		if t.Failed() {
			fmt.Println(failedLine) // another rank's error may have this process killed in Close
		}
		if err := session.Close(context.Background()); err != nil {
			t.Error(err)
		}
		if returned {
			checkReceived(t, self)
		}
	}()
	callRank(session.World(), func(c *mpi.Comm) { f(t, c) })
	returned = true
	t.SkipNow()
}

// answerInquiries sends the rank's activity for each byte that it reads.
func answerInquiries(conn net.Conn, self *core.Session) {
	for answers := gob.NewEncoder(conn); ; {
		if _, err := conn.Read(make([]byte, 1)); err != nil || answers.Encode(ownActivity(self)) != nil {
			return
		}
	}
}
