package pmixsrv

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

func TestGetWaitsForCommitAndBringsNeighbours(t *testing.T) {
	st := startStep(t, 2, 3)
	ranks := st.initAll()
	ranks[3].put("port", "3")
	ranks[4].put("port", "4")
	for range 4 {
		if found := must(ranks[0].Get(st.ctx, st.procs(4)[0], "port", nil)); len(found) != 1 {
			t.Errorf("one of the first gets brought %v, want only rank 4", found)
		}
	}
	if found := must(ranks[0].Get(st.ctx, st.procs(4)[0], "port", nil)); len(found) != 2 || found[1].Proc.Rank != 3 {
		t.Errorf("got %v, want rank 4 and its neighbour 3", found)
	}
	for _, owner := range []int{1, 5} {
		var putting sync.WaitGroup
		putting.Go(func() {
			ranks[0].waitsIn("get")
			ranks[owner].put("port", "late")
		})
		ranks[0].wantValue(owner, "port", "late")
		putting.Wait()
	}
	ranks[4].put("second", "new")
	ranks[0].wantValue(4, "second", "new")
	ranks[0].wantValue(4, "port", "4")
	ranks[0].wantValue(5, pmix.KeyHostname, "n2")
	for _, rank := range []int{1, 4, 6} {
		if _, err := ranks[0].get(rank, "absent"); !errors.Is(err, pmix.StatusNotFound) {
			t.Errorf("an absent key of rank %d gave %v", rank, err)
		}
	}
	each(ranks, (*testRank).finish)
	st.wantSuccess()
}

func TestDataOutlivesItsNode(t *testing.T) {
	st := startStep(t, 2, 1)
	ranks := st.initAll()
	ranks[1].put("port", "1")
	ranks[1].finish()
	receive(st, "end of the node's ranks", st.servers[1].Done())
	st.servers[1].Close()
	ranks[0].wantValue(1, "port", "1")
	ranks[0].finish()
	st.wantSuccess()
}

func TestNextProgramOfARankSeesNoStaleData(t *testing.T) {
	st := startStep(t, 2, 1)
	first := st.initAll()
	each(first, func(r *testRank) {
		r.put("port", "old")
		r.wantValue(1-r.rank, "port", "old")
		st.check(r.Finalize(st.ctx))
	})
	early := st.init(0)
	var putting sync.WaitGroup
	defer putting.Wait()
	putting.Go(func() {
		early.waitsIn("get")
		st.init(1).put("port", "new")
	})
	early.wantValue(1, "port", "new")
}

// Seeded subsets fence concurrently, over more nodes than one level of the tree holds.
func TestFencesHoldEveryMemberAndPublishItsData(t *testing.T) {
	const nodes, rounds = wire.Radix + 3, 12
	st := startStep(t, nodes, 2)
	ranks, random := st.initAll(), rand.New(rand.NewPCG(1, 2))
	var subsets [rounds][]int
	var entered [rounds]atomic.Int32
	for round := range subsets {
		subsets[round] = random.Perm(len(ranks))
		if round%3 != 0 {
			subsets[round] = subsets[round][:1+random.IntN(len(ranks))]
		}
	}
	each(ranks, func(r *testRank) {
		for round, subset := range subsets {
			i := slices.Index(subset, r.rank)
			if i < 0 {
				continue
			}
			r.put("round", fmt.Sprintf("%02d", round))
			entered[round].Add(1)
			listed := slices.Concat(subset[i:], subset[:i]) // each member in its own order
			st.check(r.Fence(st.ctx, st.procs(listed...), pmix.Infos{{Key: pmix.KeyCollect, Value: pmix.Bool(round%2 == 0)}}))
			if n := int(entered[round].Load()); n != len(subset) {
				t.Errorf("round %d let rank %d go with %d of %d entered", round, r.rank, n, len(subset))
			}
			if got, err := r.get(subset[0], "round"); err != nil || got < fmt.Sprintf("%02d", round) {
				t.Errorf("after round %d, rank %d reads %q, %v", round, r.rank, got, err)
			}
		}
	})
	each(ranks, (*testRank).finish)
	st.wantSuccess()
	if log := st.log.String(); !strings.Contains(log, "tree depth 2") || strings.Contains(log, "tree depth 3") {
		t.Error("the deepest tree in the log is not 2 deep")
	}
}

func TestFenceAmongTheRanksThatRemain(t *testing.T) {
	st := startStep(t, 3, 1)
	ranks := st.initAll()
	ranks[0].finish()
	st.servers[0].Close()
	each(ranks[1:], func(r *testRank) { st.check(<-r.fence(1, 2)) })
}

func TestBadFences(t *testing.T) {
	st := startStep(t, 1, 2)
	r := st.init(0)
	for want, err := range map[pmix.Status]error{
		pmix.StatusBadParameter: <-r.fence(1),
		pmix.StatusNotFound:     r.Fence(st.ctx, []pmix.Proc{{Namespace: "other"}}, nil),
		pmix.StatusTimeout:      r.Fence(st.ctx, nil, pmix.Infos{{Key: pmix.KeyTimeout, Value: pmix.Int(1)}}),
	} {
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestNames(t *testing.T) {
	st := startStep(t, 2, 1)
	ranks := st.initAll()
	once := pmix.Infos{{Key: "port", Value: pmix.String("7")}, {Key: pmix.KeyPersistence, Value: pmix.Uint8(pmix.PersistFirstRead)}}
	var publishing sync.WaitGroup
	defer publishing.Wait()
	publishing.Go(func() {
		ranks[0].waitsIn("lookup")
		st.check(ranks[1].Publish(st.ctx, once))
	})
	if got := must(ranks[0].Lookup(st.ctx, "port", pmix.Infos{{Key: pmix.KeyWait, Value: pmix.Bool(true)}})); got != pmix.String("7") {
		t.Errorf("looked up %v", got)
	}
	if _, err := ranks[0].Lookup(st.ctx, "port", nil); !errors.Is(err, pmix.StatusNotFound) {
		t.Errorf("a name outlived its first read: %v", err)
	}
	st.check(ranks[1].Publish(st.ctx, once))
	if err := ranks[0].Unpublish(st.ctx, "port"); !errors.Is(err, pmix.StatusNotFound) {
		t.Errorf("unpublishing another's name gave %v", err)
	}
	st.check(ranks[1].Unpublish(st.ctx, "port"))
}

func TestMessagesBetweenRanksAndHead(t *testing.T) {
	st := startStep(t, 2, 1)
	st.head.core.Subscribe("ping", func(from *wire.Proc, payload []byte) {
		go st.head.core.Broadcast("pong", fmt.Appendf(payload, " from %d", from.Rank))
	})
	ranks := st.initAll()
	each(ranks, func(r *testRank) { st.check(r.Publish(st.ctx, nil)) }) // the head knows both nodes
	st.check(ranks[1].Notify(st.ctx, pmix.EventMessage, pmix.RangeHost, pmix.Message{Topic: "ping", Payload: []byte("hi")}.Infos()))
	for _, r := range ranks {
		if m := receive(st, "message", r.events).Infos.Message(); m.Topic != "pong" || string(m.Payload) != "hi from 1" {
			t.Errorf("rank %d got %v", r.rank, m)
		}
	}
}

func TestEnvironmentReplacesAnOuterLaunchers(t *testing.T) {
	st := startBareHead(t, 1, 1, "SLURM_STEP_ID=0", "MPIR_CVAR_PMI_VERSION=2")
	st.servers[0] = must(StartServer(st.serverConfig(0)))
	env := must(st.servers[0].Register(0, nil, []string{"PMIX_SERVER_URI61=outer", "PMI_RANK=9", "PMIX_MCA_x=1", "MPIR_CVAR_PMI_VERSION=2"}))
	for name, want := range map[string][]string{
		"PMIX_SERVER_URI61": nil, "OMPI_MCA_schizo": nil,
		"PMI_RANK": {"PMI_RANK=0"}, "PMIX_MCA_x": {"PMIX_MCA_x=1"}, "MPIR_CVAR_PMI_VERSION": {"MPIR_CVAR_PMI_VERSION=2"},
	} {
		if got := slices.DeleteFunc(slices.Clone(env), func(e string) bool { return !strings.HasPrefix(e, name+"=") }); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	for _, rank := range []int{0, 1, -1} {
		if _, err := st.servers[0].Register(rank, nil, nil); err == nil {
			t.Errorf("rank %d was registered", rank)
		}
	}
}
