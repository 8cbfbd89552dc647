package core

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// Some ranks fail at the very end of a Split, as after a time-out or a revocation.
func TestSplitThatFailsOnSomeRanksLeavesNobodyWaitingAndNothingBehind(t *testing.T) {
	for _, failing := range [][]int{{0}, {2}, {4}, {1, 3}, {0, 1, 2, 3}} {
		runJob(t, []int{0, 0, 1, 1, 2}, func(world *Comm) {
			ctx := t.Context()
			var made []weak.Pointer[engine.Comm]
			for _, use := range []func(*Comm) error{
				func(c *Comm) error { return allreduce(ctx, c, []int64{1}, reduce.Sum) },
				func(c *Comm) error { return c.Send(ctx, "Send", &datatype.Buffer{}, failing[0], 0, Synchronous) },
				func(*Comm) error { return mpierr.ErrRevoked },
			} {
				if slices.Contains(failing, world.Rank()) {
					id, _, err := world.gatherChoices(ctx, 0, 0)
					check(t, err)
					world.session.neverMade(id)
					continue
				}
				c, err := world.Split(ctx, 0, 0, "")
				check(t, err)
				if err := use(c); !errors.Is(err, mpierr.ErrRevoked) {
					t.Errorf("ranks %v failed, and rank %d got %v", failing, c.Rank(), err)
				}
				check(t, c.Close())
				made = append(made, weak.Make(c.p2p))
			}
			awaitRetirement(t, world, made)
			check(t, allreduce(ctx, world, []int64{1}, reduce.Sum))
		})
	}
}

// The race detector finds it if duplicates write to the placement that they share.
func TestDuplicatesRunAtOnceAndOutliveTheirOriginal(t *testing.T) {
	runJob(t, []int{0, 1, 2, 0, 1, 2}, func(world *Comm) {
		ctx := t.Context()
		use := func(c *Comm) {
			all := make([]int64, c.Size())
			check(t, c.Collective(ctx, callOf(signature.Allgather, all, []int64{int64(c.Rank())}, 1)))
			wantValues(t, "Allgather", all, []int64{0, 1, 2, 3, 4, 5})
			_, err := c.Split(ctx, NoColor, 0, "") // which forgets the lists that Allgather made
			check(t, err)
		}
		for _, placedFirst := range []bool{false, true} {
			original, err := world.Split(ctx, 0, -world.Rank(), "")
			check(t, err)
			if placedFirst {
				use(original)
			}
			dups := make([]*Comm, 3)
			var users sync.WaitGroup
			for i := range dups {
				dups[i], err = original.Dup(ctx, "")
				check(t, err)
				users.Go(func() { use(dups[i]) })
			}
			check(t, original.Close())
			users.Wait()
			awaitRetirement(t, world, []weak.Pointer[engine.Comm]{weak.Make(original.p2p)})
			for _, dup := range dups {
				use(dup)
			}
		}
	})
}

func awaitRetirement(t *testing.T, world *Comm, comms []weak.Pointer[engine.Comm]) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); len(comms) > 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("rank %d keeps %d communicators", world.Rank(), len(comms))
			return
		}
		runtime.GC()
		comms = slices.DeleteFunc(comms, func(c weak.Pointer[engine.Comm]) bool { return c.Value() == nil })
	}
}

// The members of 40 groups make them in different orders, and the tree of the largest has three levels.
func TestCreateKeepsNothingForItsGroups(t *testing.T) {
	const size = 20
	runJob(t, make([]int, size), func(world *Comm) {
		ctx := t.Context()
		made := make([]*Comm, 40)
		for _, i := range rand.New(rand.NewPCG(uint64(world.Rank()), 0)).Perm(len(made)) {
			ranks := rand.New(rand.NewPCG(uint64(i), 1)).Perm(size)[:size-i%size]
			var err error
			made[i], err = world.Create(ctx, world.Group().Include(ranks), i/size, "")
			check(t, err)
		}
		for _, c := range slices.DeleteFunc(made, func(c *Comm) bool { return c == nil }) {
			count := []int64{1}
			check(t, errors.Join(allreduce(ctx, c, count, reduce.Sum), c.Close()))
			if int(count[0]) != c.Size() {
				t.Errorf("%d of %d ranks met", count[0], c.Size())
			}
		}
		check(t, allreduce(ctx, world, []int64{1}, reduce.Sum))
		world.e.Lock()
		defer world.e.Unlock()
		if n := len(world.session.subsetIDs.sets); n > 0 {
			t.Errorf("rank %d keeps the ids of %d groups", world.Rank(), n)
		}
	})
}

func TestCreateWaitsForNoOtherCall(t *testing.T) {
	runJob(t, []int{0, 1, 1}, func(world *Comm) {
		ctx, rank := t.Context(), world.Rank()
		if rank < 2 { // the last rank goes first
			_, err := world.Recv(ctx, "Recv", &datatype.Buffer{}, rank+1, 0)
			check(t, err)
		}
		first, err := world.Create(ctx, world.Group(), 0, "")
		check(t, err)
		second, err := world.Create(ctx, world.Group(), 0, "")
		check(t, err)
		if rank > 0 {
			check(t, world.Send(ctx, "Send", &datatype.Buffer{}, rank-1, 0, Standard))
		}
		check(t, allreduce(ctx, second, []int64{1}, reduce.Sum))
		check(t, allreduce(ctx, first, []int64{1}, reduce.Max))
	})
}

func TestCreateOutlastsARootInAnotherJob(t *testing.T) {
	path, ended := filepath.Join(t.TempDir(), "port"), make(chan struct{})
	go func() {
		defer close(ended)
		runJob(t, []int{0}, func(world *Comm) {
			ic, err := world.Accept(t.Context(), path, "")
			check(t, err)
			c, err := ic.merged.Create(t.Context(), ic.merged.Group(), 0, "")
			check(t, err)
			check(t, c.Send(t.Context(), "Send", bufferOf([]byte{7}), 1, 0, Standard))
		})
	}()
	runJob(t, []int{0}, func(world *Comm) {
		ic, err := world.Connect(t.Context(), path, "")
		check(t, err)
		<-ended
		c, err := ic.merged.Create(t.Context(), ic.merged.Group(), 0, "")
		check(t, err)
		if got, err := recvAll[byte](t.Context(), c, "Recv", 0, 0); !slices.Equal(got, []byte{7}) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestCreateFailsIfItsRootHasDied(t *testing.T) {
	job := NewInProcessJob([]int{0, 1})
	var sessions [2]*Session
	for rank := range sessions {
		var err error
		sessions[rank], err = Open(t.Context(), Config{Policy: returnErrors{}, InProcess: job, Rank: rank})
		check(t, err)
	}
	check(t, sessions[0].Stop())
	go job.Fail(0, "killed")
	world := sessions[1].World()
	if _, err := world.Create(t.Context(), world.Group(), 0, ""); !errors.Is(err, mpierr.ErrRankFailed) {
		t.Errorf("got %v", err)
	}
	check(t, sessions[1].Stop())
}
