package coll

import (
	"context"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/audit"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A Table holds what the sequences of a session share.
type Table struct {
	e       *engine.Engine
	auditor *audit.Auditor
	layout  rankset.Map
	boards  boardPool

	// Under the engine's lock.
	withBoard       map[*Sequence]struct{}
	opOnCallerTasks int // started and not ended
	operatorCalls   []operatorCall
	spare           spareGoroutine
}

// NewTable returns the table of a session. layout gives the node of each of the job's ranks.
func NewTable(e *engine.Engine, layout rankset.Map, job audit.Job) *Table {
	t := &Table{e: e, auditor: audit.New(e, job), layout: layout, withBoard: map[*Sequence]struct{}{}}
	t.spare.next = make(chan *Sequence, 1)
	return t
}

// Open returns the sequence of a new communicator, which messages call title unless that is empty.
// original is the sequence of the communicator that it duplicates, or nil.
func (t *Table) Open(comm *engine.Comm, title string, original *Sequence) *Sequence {
	s := &Sequence{table: t, e: t.e, comm: comm, log: t.auditor.Open(comm, title)}
	s.worker.run = s.runWorkers
	s.runner = Runner{sequence: s, e: t.e, comm: comm}
	s.runner.all = group{run: &s.runner, rank: comm.Rank(), size: comm.Size()}
	if original != nil {
		s.runner.shared = original.runner.shared
	} else {
		s.runner.shared = new(sharedPlacement)
	}
	return s
}

// Finish ends every sequence that is still open. It waits for no rank.
func (t *Table) Finish() {
	t.auditor.Finish()
	t.Stop()
}

// Close follows Finish. It waits for the audit's last reports, and unmaps the boards.
// One on which a call is still running stays, since the call may yet touch it.
func (t *Table) Close(ctx context.Context) error {
	err := t.auditor.Verify(ctx)
	t.e.Lock()
	var idle []*Sequence
	for s := range t.withBoard {
		if s.log.Closed() && !s.running() {
			idle = append(idle, s)
			delete(t.withBoard, s)
		}
	}
	t.e.Unlock()
	for _, s := range idle {
		s.runner.release()
	}
	t.boards.close()
	return err
}

// NeverMade is in place of Open, for a communicator that this rank has failed to make
// though others may not have. They find it revoked.
func (t *Table) NeverMade(id uint64) {
	t.e.Lock()
	defer t.e.Unlock()
	t.e.NeverMade(id)
	t.auditor.NeverMade(id)
}
