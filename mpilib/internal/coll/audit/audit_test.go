package audit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

const testComm = 7

// A testJob is a ring of auditors with one communicator. It delivers messages only in settle.
type testJob struct {
	sync.Mutex
	ranks      []*testRank
	inFlight   []func()
	mismatches []error
}

// A testRank takes the place of a rank's engine.
type testRank struct {
	*testJob
	Engine    // nil: the tests never wait, and nobody leaves
	rank      int
	handlers  map[engine.Topic]func(int, []byte)
	auditor   *Auditor
	log       *Log
	revoked   error
	forgotten bool
}

func (r *testRank) Lock()               { r.Mutex.Lock() }
func (r *testRank) Unlock()             { r.Mutex.Unlock() }
func (r *testRank) OnFailure(func(int)) {}
func (r *testRank) OnGoodbye(func(int)) {}
func (r *testRank) PeerErr(int) error   { return nil }
func (r *testRank) Closed(uint64) bool  { return r.forgotten }
func (r *testRank) Forget(uint64)       { r.forgotten = true }

func (r *testRank) Identity(peer int) procid.ID { return procid.ID{Rank: peer} }

func (r *testRank) HandleActive(topic engine.Topic, f func(int, []byte)) { r.handlers[topic] = f }

func (r *testRank) SendActive(peer int, topic engine.Topic, payload []byte) {
	r.inFlight = append(r.inFlight, func() { r.ranks[peer].handlers[topic](r.rank, payload) })
}

// A member is a rank's view of the communicator. Revoking it tells no other rank.
type member struct {
	Comm // nil, likewise
	r    *testRank
}

func (m member) ID() uint64         { return testComm }
func (m member) Rank() int          { return m.r.rank }
func (m member) Size() int          { return len(m.r.ranks) }
func (m member) Peer(rank int) int  { return rank }
func (m member) SpansJobs() bool    { return false }
func (m member) Err() error         { return m.r.revoked }
func (m member) Revoke(cause error) { m.r.revoked = cause }

func newTestJob(size int) *testJob {
	j := new(testJob)
	for rank := range size {
		r := &testRank{testJob: j, rank: rank, handlers: map[engine.Topic]func(int, []byte){}}
		r.auditor = New(r, Job{Size: size, Host: "n1", Mismatch: func(err error) { j.mismatches = append(j.mismatches, err) }})
		j.ranks = append(j.ranks, r)
	}
	return j
}

// withoutReport runs f on a rank's log, which it opens if need be.
func (j *testJob) withoutReport(rank int, f func(*Log)) {
	r := j.ranks[rank]
	if r.log == nil {
		r.log = r.auditor.Open(member{r: r}, "rows")
	}
	j.Lock()
	defer j.Unlock()
	f(r.log)
}

// do is withoutReport, after which the rank reports and all messages are delivered.
func (j *testJob) do(rank int, f func(*Log)) {
	j.withoutReport(rank, f)
	j.Lock()
	defer j.Unlock()
	j.ranks[rank].auditor.flush()
	for len(j.inFlight) > 0 {
		deliver := j.inFlight[0]
		j.inFlight = j.inFlight[1:]
		deliver()
	}
}

func nothing(*Log)    {}
func closeLog(l *Log) { l.Close(func() {}) }

func bcastFrom(root int32) func(*Log) {
	return func(l *Log) { l.Record(&signature.Signature{Kind: signature.Bcast, Root: root}) }
}

func wantText(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestReportWaitsForARankThatHasYetToMakeTheCommunicator(t *testing.T) {
	j := newTestJob(4)
	j.do(3, nothing)
	j.do(0, bcastFrom(0))
	j.do(2, bcastFrom(1))
	if len(j.mismatches) == 0 { // rank 3 has forwarded rank 2's report to rank 0
		t.Fatal("a rank that has made no call kept the others apart")
	}
	wantText(t, j.ranks[0].revoked, `ranks disagree on the root of collective 1 on communicator "rows": `+
		"rank 0 on n1 called Bcast with root 0, but rank 2 on n1 called Bcast with root 1")

	j.do(1, bcastFrom(2)) // rank 0's report came before this
	wantText(t, j.ranks[1].revoked, "rank 0 on n1 called Bcast with root 0, but rank 1 on n1 called Bcast with root 2")
}

func TestRankThatHasClosedAsksTheOtherToRevoke(t *testing.T) {
	j := newTestJob(3)
	j.do(1, closeLog)
	j.do(0, bcastFrom(0))
	wantText(t, j.ranks[0].revoked, "but rank 1 on n1 called Comm.Close")
	if !errors.Is(j.ranks[0].revoked, mpierr.ErrMismatch) {
		t.Errorf("%v is not a mismatch", j.ranks[0].revoked)
	}
}

func TestSkippedCallRevokesButIsNoMismatch(t *testing.T) {
	j := newTestJob(2)
	j.do(0, bcastFrom(0))
	j.do(1, func(l *Log) { l.Skip(context.Canceled) })
	wantText(t, j.ranks[0].revoked, `rank 1 on n1 did not start collective 1 on communicator "rows", as its context was done`)
	if len(j.mismatches) > 0 {
		t.Errorf("the job heard of %v", j.mismatches)
	}
}

func TestLogIsRetiredOnlyOnceAllRanksHaveClosed(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}, {2, 0, 3, 1}} {
		j := newTestJob(len(order))
		for closed, rank := range order {
			j.do(rank, bcastFrom(0))
			j.do(rank, closeLog)
			for _, r := range j.ranks {
				if r.forgotten != (closed == len(order)-1) {
					t.Errorf("after ranks %v closed, rank %d has forgotten the communicator: %v", order[:closed+1], r.rank, r.forgotten)
				}
			}
		}
		for _, r := range j.ranks {
			if left := len(r.auditor.logs) + len(r.auditor.early); left > 0 || r.revoked != nil {
				t.Errorf("order %v: rank %d keeps %d entries, and has the error %v", order, r.rank, left, r.revoked)
			}
		}
	}
}

// manyCalls makes more changes of call than a history holds, and skips one call if skip is not negative.
func manyCalls(n, skip int) func(*Log) {
	return func(l *Log) {
		for i := range n {
			if i == skip {
				l.Skip(context.Canceled)
			} else {
				bcastFrom(int32(i))(l)
			}
		}
	}
}

func TestADifferenceIsFoundHoweverFarApartTheRanksAre(t *testing.T) {
	const far = 5 * historyRuns
	for _, calls := range [][3]int{{far, 8, far}, {far, far, far}, {far, far, 0}, {8, far, 8}, {0, 8, far}} {
		for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 0, 2}} {
			j := newTestJob(3)
			for _, rank := range order {
				j.do(rank, manyCalls(calls[rank], map[int]int{0: -1, 1: 3, 2: -1}[rank]))
			}
			revoked := errors.Join(j.ranks[0].revoked, j.ranks[1].revoked, j.ranks[2].revoked)
			if len(j.mismatches) > 0 {
				t.Errorf("%v calls in order %v: %v", calls, order, j.mismatches)
			}
			wantText(t, revoked, "rank 1 on n1 did not start collective 4")
		}
	}
}

func TestRanksThatAgreeEndUpHoldingNoReport(t *testing.T) {
	j := newTestJob(3)
	for rank := range 3 {
		j.do(rank, manyCalls(5*historyRuns, -1))
	}
	for _, r := range j.ranks {
		if r.revoked != nil || len(r.log.held) > 0 {
			t.Errorf("rank %d holds %d reports, and has %v", r.rank, len(r.log.held), r.revoked)
		}
	}
}

func TestHistoryIsSavedUntilBothNeighboursConfirmIt(t *testing.T) {
	for _, test := range []struct {
		ranks []int
		saved bool
	}{{nil, true}, {[]int{0}, true}, {[]int{2}, true}, {[]int{0, 1, 3}, true}, {[]int{0, 2}, false}, {[]int{EveryRank}, false}} {
		j := newTestJob(4)
		j.do(1, func(l *Log) {
			for i := range 2 * historyRuns {
				bcastFrom(int32(i))(l)
				for _, rank := range test.ranks {
					l.Confirm(Confirmation{Call: l.Calls(), Rank: rank})
				}
			}
			if saved := len(l.held) > 0; saved != test.saved {
				t.Errorf("confirmed by %v, rank 1 holds %d reports", test.ranks, len(l.held))
			}
		})
	}
}

func TestARankThatIsALittleBehindHoldsOneReport(t *testing.T) {
	const ranks = 8
	j := newTestJob(ranks)
	for rank := range ranks {
		j.do(rank, func(l *Log) {
			for i := range 2*historyRuns + rank {
				bcastFrom(int32(i))(l)
				l.Confirm(Confirmation{Call: l.Calls(), Rank: EveryRank})
			}
		})
	}
	if held := j.ranks[0].log.held; len(held) != 1 || held[0].Rank != ranks-1 {
		t.Errorf("rank 0 holds %d reports", len(held))
	}
}

func TestCallsThatOneRankForgetsAreComparedByTheOthers(t *testing.T) {
	const shared, wrongCall = 2 * historyRuns, historyRuns + 20
	bcasts := func(from, to int) func(*Log) {
		return func(l *Log) {
			for i := from; i < to; i++ {
				bcastFrom(int32(i % 2 * 2))(l)
				l.Confirm(Confirmation{Call: l.Calls(), Rank: i % 2 * 2})
			}
		}
	}
	j := newTestJob(5)
	j.do(2, nothing)
	j.do(3, nothing)
	j.do(1, bcasts(0, shared+historyRuns)) // both its neighbours are roots, so it saves nothing
	j.do(0, bcasts(0, shared))
	j.do(2, bcasts(0, shared))
	j.do(3, func(l *Log) {
		bcasts(0, wrongCall)(l)
		bcastFrom(4)(l)
	})
	wantText(t, errors.Join(j.mismatches...), fmt.Sprint("collective ", wrongCall+1))
}

// Ranks run broadcasts in random bursts. Each waits only for the root, and one makes a wrong call and blocks there.
func TestAWrongCallIsFoundInAnyOrderOfRanks(t *testing.T) {
	const calls = 5 * historyRuns
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		size := 3 + r.IntN(5)
		wrongRank, wrongCall := r.IntN(size), r.IntN(calls)
		roots := make([]int, calls)
		for i := range roots {
			roots[i] = (wrongRank + 1 + r.IntN(min(3, size-1))) % size
		}
		j := newTestJob(size)
		made := make([]int, size)
		burst := func(rank, n int) {
			j.withoutReport(rank, func(l *Log) {
				for range n {
					i := made[rank]
					if i == calls || rank == wrongRank && i > wrongCall || rank != roots[i] && made[roots[i]] <= i {
						return
					}
					made[rank]++
					if rank == wrongRank && i == wrongCall {
						l.Record(&signature.Signature{Kind: signature.Barrier})
						return
					}
					l.Record(&signature.Signature{Kind: signature.Bcast, Root: int32(roots[i]), Bytes: int64(i)})
					l.Confirm(Confirmation{Call: l.Calls(), Rank: roots[i]})
				}
			})
		}
		// The roots run ahead without a report, and the others then follow in any order.
		for made[roots[calls-1]] < calls {
			for i := range min(3, size-1) {
				burst((wrongRank+1+i)%size, calls)
			}
			if r.IntN(100) == 0 {
				rank := r.IntN(size)
				burst(rank, r.IntN(calls))
				j.do(rank, nothing)
			}
		}
		for _, rank := range r.Perm(size) {
			burst(rank, calls)
			j.do(rank, nothing)
		}
		if len(j.mismatches) == 0 {
			t.Errorf("seed %d: rank %d of %d made a wrong call %d, and nobody found it", seed, wrongRank, size, wrongCall+1)
		}
	}
}
