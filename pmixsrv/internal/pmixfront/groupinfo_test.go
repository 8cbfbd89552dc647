package pmixfront

import (
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

func TestEachMembersInformationIsFoundInTheJoinedPairs(t *testing.T) {
	const context = 7
	member := func(rank int) pmix.Proc { return pmix.Proc{Namespace: "job", Rank: pmix.Rank(rank)} }
	brings := func(rank int, name string) wire.Pairs {
		brought := pmix.ArrayOf([]pmix.Info{{Key: "name", Value: pmix.String(name)}})
		return groupInfoPairs(member(rank), pmix.Infos{{Key: keyGroupInfo, Value: brought}})
	}
	g := groups{info: map[uint64]memberInfo{}}
	g.keepInfo(context, slices.Concat(brings(2, "two"), groupInfoPairs(member(1), nil), brings(0, "zero")))
	for rank, want := range []string{"zero", "", "two"} {
		var got string
		for _, kv := range g.qualifiedValue(member(rank), "name", pmix.Infos{{Key: keyGroupContext, Value: count(context)}}) {
			got = pmix.Infos(pmix.ItemsOf[pmix.Info](kv.Value)).Text("name")
		}
		if got != want {
			t.Errorf("rank %d brought %q, want %q", rank, got, want)
		}
	}
}
