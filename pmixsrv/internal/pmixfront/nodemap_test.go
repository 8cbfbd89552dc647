package pmixfront

import (
	"fmt"
	"testing"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/head"
)

// jobInfoBytes counts what rank 0 is sent at init, as a Go rank and as a libpmix client, with 8 ranks to a node.
func jobInfoBytes(t *testing.T, nodes int) (toGo, toLibpmix int) {
	job := head.Job{Name: "test.1"}
	for node := range nodes {
		var ranks []int
		for i := range 8 {
			ranks = append(ranks, 8*node+i)
		}
		job.Nodes, job.Ranks = append(job.Nodes, fmt.Sprint("n", node+1)), append(job.Ranks, ranks)
	}
	c := startClientOf(t, job)
	c.server.Do(func() {
		toGo = len(c.encoder().KVals(c.goJobInfo()).Payload())
		if len(c.front.jobs) != 0 {
			t.Error("a Go rank made its server prepare maps")
		}
		toLibpmix = len(c.encoder().KVals(c.describeJob(c.rank.Job())).Payload())
	})
	return toGo, toLibpmix
}

func TestJobInfoDoesNotGrowWithTheJob(t *testing.T) {
	const longerNumbers = 32
	smallGo, smallLibpmix := jobInfoBytes(t, 2)
	largeGo, largeLibpmix := jobInfoBytes(t, 1000)
	t.Logf("from 2 nodes to 1,000: %d to %d bytes for Go, and %d to %d for libpmix", smallGo, largeGo, smallLibpmix, largeLibpmix)
	if largeGo > smallGo+longerNumbers || largeLibpmix > smallLibpmix+longerNumbers {
		t.Error("the job info grew")
	}
}
