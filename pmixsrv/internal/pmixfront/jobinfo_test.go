package pmixfront

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// asServerSees passes a one-node job of the given size through its definition.
func asServerSees(t *testing.T, hosts jobmap.Apps, size int) *jobmap.Job {
	t.Helper()
	def, j := &wire.Job{RankMap: rankset.NewMap(make([]int, size)).String()}, &jobmap.Job{}
	if err := hosts.Describe(def, size); err != nil {
		t.Fatal(err)
	}
	if err := j.Define(def, 0); err != nil {
		t.Fatal(err)
	}
	return j
}

func wantApps(t *testing.T, j *jobmap.Job, apps []int) {
	t.Helper()
	members := map[int][]int{}
	for rank, app := range apps {
		members[app] = append(members[app], rank)
	}
	for rank, app := range apps {
		want := []pmix.KVal{
			kval(pmix.KeyNumApps, count(slices.Max(apps)+1)),
			kval(keyAppSize, count(len(members[app]))), kval(keyAppLeader, rankValue(members[app][0])),
			kval(pmix.KeyAppNumber, count(app)), kval(keyAppRank, rankValue(slices.Index(members[app], rank))),
		}
		if got := slices.Concat(appCountKeys(j), appKeys(j, rank), appRankKeys(j, rank)); !slices.Equal(got, want) {
			t.Fatalf("rank %d of the programs %v has %v, want %v", rank, apps, got, want)
		}
	}
}

func TestAppKeys(t *testing.T) {
	wantApps(t, asServerSees(t, jobmap.Apps{}, 3), []int{0, 0, 0})
	wantApps(t, asServerSees(t, jobmap.Apps{Sizes: []int{2, 0, 1}}, 3), []int{0, 0, 2})
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 7))
		var period []int
		for range 1 + random.IntN(4) {
			period = append(period, slices.Repeat([]int{random.IntN(3)}, 1+random.IntN(2))...)
		}
		apps := append(slices.Repeat(period, 1+random.IntN(4)), random.IntN(4))
		wantApps(t, asServerSees(t, jobmap.Apps{ByRank: apps}, len(apps)), apps)
	}
}

func TestUnknownAppsGetNoValue(t *testing.T) {
	j := asServerSees(t, jobmap.Apps{Unknown: true}, 2)
	got := slices.Concat(appCountKeys(j), appKeys(j, 1), appRankKeys(j, 1))
	if want := []pmix.KVal{kval(pmix.KeyAppNumber, pmix.Uint32(0xffffffff))}; !slices.Equal(got, want) || j.AppNumber(1) != -1 {
		t.Errorf("got %v and the number %d", got, j.AppNumber(1))
	}
}
