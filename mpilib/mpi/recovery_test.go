package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/agree"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestRevokeFetchesRanksOutOfAnyCall(t *testing.T) {
	inEachPlacement(t, 4, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		var err error
		switch c.Rank() {
		case 0:
			c.Revoke()
			err = c.Barrier(ctx)
		case 1:
			_, err = mpi.Recv(ctx, c, []int{0}, 0, 0)
		default:
			_, err = c.Ibarrier().Wait(ctx)
		}
		failsWith(t, err, mpi.ErrRevoked)
		for _, dissenter := range []int{-1, 0, 3} {
			ok, err := c.Agree(ctx, c.Rank() != dissenter)
			mustWork(t, err)
			if ok != (dissenter < 0) {
				t.Errorf("with dissenter %d the ranks agreed on %v", dissenter, ok)
			}
		}
		fresh, err := c.Shrink(ctx)
		mustWork(t, err)
		hasMembers(t, fresh, c, []int{0, 1, 2, 3})
	})
}

func TestADeathFailsCollectivesAndAgreeAlike(t *testing.T) {
	for way, first := range firstCalls {
		for victim := range 3 {
			inEachPlacement(t, 5, func(t *testing.T, c *mpi.Comm) {
				ctx := t.Context()
				mustWork(t, first(ctx, c))
				_, _ = c.Agree(ctx, true)
				if c.Rank() == victim {
					mpitest.Kill(t)
				}
				failsWith(t, c.Barrier(ctx), mpi.ErrRankFailed)
				ok, err := c.Agree(ctx, true)
				failsWith(t, err, mpi.ErrRankFailed, fmt.Sprintf("rank %d failed", victim))
				if !ok || !slices.Equal(c.Failed(), []int{victim}) {
					t.Errorf("%s: agreed on %v with %v failed", way, ok, c.Failed())
				}
			})
		}
	}
}

func TestSurvivorsThatCloseEarlyDoNotLookDead(t *testing.T) {
	for victim := range 2 {
		inEachPlacement(t, 6, func(t *testing.T, c *mpi.Comm) {
			ctx := t.Context()
			_, _ = c.Agree(ctx, true)
			if c.Rank() == victim {
				mpitest.Kill(t)
			}
			_, err := c.Agree(ctx, true)
			failsWith(t, err, mpi.ErrRankFailed)
			if c.Rank() == 5 {
				// Rank 2 has had no need of this rank, and is by now in Close.
				if _, err := mpi.Recv(ctx, c, []int{0}, 2, 0); err == nil || !slices.Equal(c.Failed(), []int{victim}) {
					t.Errorf("%v have failed: %v", c.Failed(), err)
				}
			}
		}, mpitest.ExpectErrors(mpi.ErrRankFailed))
	}
}

// Ranks die at seeded steps, several at once and in the middle of recovery. The
// survivors repeat a step until all agree that it worked.
func TestSurvivorsFinishAfterSeededDeaths(t *testing.T) {
	const n, steps = 7, 6
	for seed := range uint64(5) {
		r := rand.New(rand.NewPCG(seed, 10))
		diesAt := map[int]int{}
		for _, rank := range r.Perm(n)[:1+r.IntN(4)] {
			diesAt[rank] = 1 + r.IntN(2*steps-2)
		}
		survivors := ranksWhere(n, func(rank int) bool { return diesAt[rank] == 0 })
		inEachPlacement(t, n, func(t *testing.T, world *mpi.Comm) {
			ctx, c, calls := t.Context(), world, 0
			mayDie := func() {
				calls++
				if calls == diesAt[world.Rank()] {
					mpitest.Kill(t)
				}
			}
			for step := 0; step <= steps; {
				mayDie()
				count, err := mpi.AllreduceValue(ctx, c, 1, mpi.Sum)
				if err == nil && count != c.Size() || err != nil && !errors.Is(err, mpi.ErrRankFailed) {
					t.Fatalf("seed %d: counted %d of %d ranks: %v", seed, count, c.Size(), err)
				}
				mayDie()
				if ok, err := c.Agree(ctx, err == nil); ok && err == nil {
					step++
					continue
				}
				mayDie()
				c, err = c.Shrink(ctx)
				mustWork(t, err)
			}
			hasMembers(t, c, world, survivors)
		})
	}
}

// Rank 0 dissents, and dies as soon as it has the answer. The others close at once.
func TestAnswerOutlivesItsCoordinator(t *testing.T) {
	for range 5 {
		inEachPlacement(t, 6, func(t *testing.T, c *mpi.Comm) {
			ok, err := c.Agree(t.Context(), c.Rank() != 0)
			if c.Rank() == 0 {
				mpitest.Kill(t)
			}
			if ok || err != nil {
				t.Errorf("got %v and %v, but all ranks had voted", ok, err)
			}
		})
	}
}

// endingContexts end before a call, or while it waits.
var endingContexts = map[string]time.Duration{"done": -1, "time-out": 5 * time.Millisecond}

// inTurn has the chosen rank run f, with a context that ends, while the others wait in a barrier.
func inTurn(t *testing.T, c *mpi.Comm, chosen int, limit time.Duration, f func(context.Context) error) {
	t.Helper()
	if c.Rank() == chosen {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		failsWith(t, f(ctx), context.DeadlineExceeded)
	}
	mustWork(t, c.Barrier(t.Context()))
}

func dup(t *testing.T, c *mpi.Comm) *mpi.Comm {
	t.Helper()
	d, err := c.Dup(t.Context())
	mustWork(t, err)
	return d
}

func agreesOn(t *testing.T, c *mpi.Comm, vote, want bool) {
	t.Helper()
	ok, err := c.Agree(t.Context(), vote)
	mustWork(t, err)
	if ok != want {
		t.Errorf("agreed on %v, want %v", ok, want)
	}
}

func TestAgreeThatIsGivenUpCountsAndPairsWithNoOther(t *testing.T) {
	for name, limit := range endingContexts {
		t.Run(name, func(t *testing.T) {
			inEachPlacement(t, 3, func(t *testing.T, world *mpi.Comm) {
				ctx := t.Context()
				for impatient := range 3 {
					for _, asksAgain := range []bool{true, false} {
						c := dup(t, world)
						inTurn(t, world, impatient, limit, func(ctx context.Context) error {
							_, err := c.Agree(ctx, false)
							return err
						})
						if c.Rank() != impatient {
							agreesOn(t, c, true, false)
						}
						if asksAgain || c.Rank() != impatient {
							ok, err := c.Agree(ctx, true)
							failsWith(t, err, mpi.ErrRevoked, "call Shrink")
							if ok {
								t.Error("a failed Agree gave true")
							}
						}
						fresh, err := c.Shrink(ctx)
						mustWork(t, err)
						hasMembers(t, fresh, world, []int{0, 1, 2})
						agreesOn(t, fresh, true, true)
					}
				}
			})
		})
	}
}

func TestShrinkThatIsGivenUpLetsTheOthersGoOn(t *testing.T) {
	for name, limit := range endingContexts {
		t.Run(name, func(t *testing.T) {
			for impatient := range 2 {
				inEachPlacement(t, 3, func(t *testing.T, world *mpi.Comm) {
					ctx, c, side := t.Context(), dup(t, world), dup(t, world)
					inTurn(t, world, impatient, limit, func(ctx context.Context) error {
						_, err := c.Shrink(ctx)
						return err
					})
					if c.Rank() == impatient {
						_, err := c.Shrink(ctx)
						failsWith(t, err, mpi.ErrRevoked, "close the session")
						agreesOn(t, side, true, true)
						return
					}
					c, err := c.Shrink(ctx)
					mustWork(t, err)
					failsWith(t, c.Barrier(ctx), mpi.ErrRevoked)
					agreesOn(t, side, true, true)
					c, err = c.Shrink(ctx)
					mustWork(t, err)
					hasMembers(t, c, world, ranksWhere(3, func(rank int) bool { return rank != impatient }))
				})
			}
		})
	}
}

func TestAgreeAndShrinkAreAMismatch(t *testing.T) {
	inEachPlacement(t, 3, func(t *testing.T, world *mpi.Comm) {
		ctx, c := t.Context(), dup(t, world)
		var err error
		if c.Rank() == 1 {
			_, err = c.Shrink(ctx)
		} else {
			_, err = c.Agree(ctx, true)
		}
		failsWith(t, err, mpi.ErrMismatch, "rank 0 called Agree, but rank 1 called Shrink")
		_, err = c.Agree(ctx, true)
		failsWith(t, err, mpi.ErrRevoked)
	}, mpitest.ExpectErrors(mpi.ErrMismatch))
}

func TestAgreementsRefuseMisuse(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		ctx, closed := t.Context(), dup(t, world)
		mustWork(t, closed.Close(ctx))
		for c, want := range map[*mpi.Comm]error{nil: mpi.ErrInvalid, closed: mpi.ErrClosed} {
			_, err := c.Agree(ctx, true)
			failsWith(t, err, want)
			_, err = c.Shrink(ctx)
			failsWith(t, err, want)
		}

		c := dup(t, world)
		if c.Rank() == 0 {
			results := make(chan error)
			for range 2 {
				go func() {
					_, err := c.Agree(ctx, true)
					results <- err
				}()
			}
			failsWith(t, <-results, mpi.ErrInvalid, "still running")
			mustWork(t, world.Barrier(ctx))
			mustWork(t, <-results)
		} else {
			mustWork(t, world.Barrier(ctx))
			agreesOn(t, c, true, true)
		}
		_, err := c.Agree(ctx, true)
		failsWith(t, err, mpi.ErrRevoked)
		mustWork(t, world.Barrier(ctx)) // a rank that had closed its session would count as failed instead
	}, mpitest.ExpectErrors(mpi.ErrInvalid))
}

func TestARankThatClosesTheCommunicatorHasLeft(t *testing.T) {
	for leaver := range 2 {
		inEachPlacement(t, 3, func(t *testing.T, world *mpi.Comm) {
			ctx, c := t.Context(), dup(t, world)
			if c.Rank() == leaver {
				mustWork(t, c.Close(ctx))
			}
			mustWork(t, world.Barrier(ctx))
			if c.Rank() != leaver {
				_, err := c.Agree(ctx, true)
				failsWith(t, err, mpi.ErrRankFailed, fmt.Sprintf("rank %d failed", leaver))
			}
			mustWork(t, world.Barrier(ctx))
		}, mpitest.ExpectErrors(mpi.ErrMismatch))
	}
}

func TestClosedCommunicatorsKeepNoAgreement(t *testing.T) {
	done, cancel := context.WithCancel(t.Context())
	cancel()
	uses := []func(*testing.T, *mpi.Comm){
		func(t *testing.T, c *mpi.Comm) { agreesOn(t, c, true, true) },
		func(t *testing.T, c *mpi.Comm) {
			c.Revoke()
			fresh, err := c.Shrink(t.Context())
			mustWork(t, err)
			mustWork(t, fresh.Close(t.Context()))
		},
		func(t *testing.T, c *mpi.Comm) {
			if c.Rank() != 1 {
				agreesOn(t, c, true, true)
				return
			}
			_, err := c.Agree(done, true)
			failsWith(t, err, context.Canceled)
		},
		func(t *testing.T, c *mpi.Comm) {
			_, err := c.Shrink(done)
			failsWith(t, err, context.Canceled)
		},
	}
	inEachPlacement(t, 3, func(t *testing.T, world *mpi.Comm) {
		var kept []func() bool
		for _, use := range slices.Repeat(uses, 10) {
			c := dup(t, world)
			use(t, c)
			mustWork(t, c.Close(t.Context()))
			kept = append(kept, watchAgreements(c))
		}
		for deadline := time.Now().Add(time.Minute); len(kept) > 0; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%d communicators are still in memory", len(kept))
			}
			runtime.GC()
			kept = slices.DeleteFunc(kept, func(freed func() bool) bool { return freed() })
		}
		mustWork(t, world.Barrier(t.Context()))
	})
}

// watchAgreements returns a function that reports whether the collector has freed c's part in agreements.
func watchAgreements(c *mpi.Comm) (freed func() bool) {
	state := weak.Make((*agree.Comm)(reflect.ValueOf(c).Elem().FieldByName("agreements").UnsafePointer()))
	return func() bool { return state.Value() == nil }
}
