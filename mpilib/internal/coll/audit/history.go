package audit

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"

// historyRuns is how many runs of equal calls a history, and so a report, holds.
const historyRuns = 128

// A run is a series of equal calls, which lasts until the next run begins.
type run struct {
	First uint64 // calls are numbered from 1
	signature.Signature
}

// A history is one rank's record of the calls on one communicator.
type history struct {
	calls  uint64
	digest uint64 // of the communicator's identity and every call
	runs   []run  // a ring, once it is full
	newest int
	hash   uint64 // of the newest run's signature
}

func (h *history) record(s *signature.Signature) {
	h.calls++
	if len(h.runs) == 0 || h.runs[h.newest].Signature != *s {
		if len(h.runs) < historyRuns {
			h.runs = append(h.runs, run{})
			h.newest = len(h.runs) - 1
		} else {
			h.newest = (h.newest + 1) % historyRuns
		}
		h.runs[h.newest], h.hash = run{h.calls, *s}, s.Hash()
	}
	h.digest = signature.Mix(h.digest, h.hash)
}

// wouldDrop returns the last call that recording s would forget, or 0.
func (h *history) wouldDrop(s *signature.Signature) uint64 {
	if len(h.runs) < historyRuns || h.runs[h.newest].Signature == *s {
		return 0
	}
	return h.runs[(h.newest+2)%historyRuns].First - 1
}

// oldestFirst returns a copy of the runs.
func (h *history) oldestFirst() []run {
	if len(h.runs) == 0 {
		return nil
	}
	runs := append(make([]run, 0, len(h.runs)), h.runs[h.newest+1:]...)
	return append(runs, h.runs[:h.newest+1]...)
}
