package control

import (
	"fmt"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A daemon is asked for its host's CPUs by the first job that needs them, so that other jobs never wait for sysfs.

// describeTime is how long a job waits for the answers.
const describeTime = time.Minute

// assign places the job on nodes. It returns place.ErrBusy also while their machines are on the way.
func (j *job) assign(nodes []*node) (place.Placement, error) {
	req := j.submit.Request()
	if req.NeedsMachines() && !j.haveMachines(nodes) {
		return place.Placement{}, place.ErrBusy
	}
	pool, used := make([]place.Host, len(nodes)), make([]int, len(nodes))
	for i, n := range nodes {
		pool[i], used[i] = n.Host, n.used
		if req.NeedsMachines() {
			for _, cpus := range n.bound {
				pool[i].Bound = append(pool[i].Bound, cpus...)
			}
		}
	}
	placement, err := place.Assign(pool, used, req)
	if err == nil {
		for _, text := range placement.Report(pool, req.Policy) {
			j.client.Send(wire.NewNotice(0, text))
		}
	}
	return placement, err
}

// haveMachines asks the daemons that have not yet described their hosts.
func (j *job) haveMachines(nodes []*node) bool {
	if !slices.ContainsFunc(nodes, (*node).undescribed) {
		return true
	}
	if j.timer != nil {
		return false // it has asked
	}
	for _, n := range nodes {
		if n.undescribed() {
			n.conn.Send(wire.NewMachine(nil))
		}
	}
	j.after(describeTime, j.failIfUndescribed)
	return false
}

func (n *node) undescribed() bool { return n.Machine == nil }

func (j *job) failIfUndescribed() {
	var silent []string
	for _, n := range j.c.live() {
		if n.undescribed() {
			silent = append(silent, n.Name)
		}
	}
	if silent != nil && j.head == nil {
		j.fail(1, fmt.Sprintf("the daemon on %s has not described its CPUs in %v; check the host, and that it has this release of gompi",
			hostlist.Compress(silent), describeTime))
	}
}
