package pmixsrv

import (
	"testing"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server/fence"
)

func TestOneGetBringsASmallJobsData(t *testing.T) {
	t.Parallel()
	const perNode = 8
	for name, test := range map[string]struct {
		nodes, bytes, want int
		isGo, collect      bool
	}{
		"small":         {nodes: 4, bytes: 100, collect: true, want: 4*perNode - 2},
		"many ranks":    {nodes: 17, bytes: 100, collect: true, want: perNode - 2},
		"large values":  {nodes: 4, bytes: 2000, collect: true, want: perNode - 2},
		"not collected": {nodes: 4, bytes: 100, want: perNode - 2},
		"Go":            {nodes: 4, bytes: 100, collect: true, isGo: true, want: perNode - 2},
	} {
		sim := startSimulation(test.nodes, perNode)
		values := []pmix.KVal{kval("endpoint", make(pmix.Bytes, test.bytes))}
		sim.everyRank(t, func(p *server.Rank, expect func() func(error)) {
			expect()(p.Init("an MPI", nil, procwatch.Caller{}, test.isGo))
			expect()(p.Commit(values, values))
			done := expect()
			p.Fence(fence.Entry{Kind: "fence", Members: fence.WholeJob(p.Job()), Done: func(_ fence.Result, err error) { done(err) }}, test.collect)
		})
		sim.everyRank(t, func(p *server.Rank, _ func() func(error)) {
			g := &server.Get{Job: p.Job(), Rank: p.Number ^ 1, Key: "endpoint", Done: func(*server.RankData, error) {}}
			p.Get(g)
			if _, found := g.Neighbours(); len(found) != test.want {
				t.Errorf("%s: rank %d is given %d ranks besides the one it asked for, want %d", name, p.Number, len(found), test.want)
			}
		})
		sim.close()
	}
}
