package slurmrest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	// Polling slows down, to spare the controller, but stays well inside the five
	// minutes for which it remembers a finished job by default.
	firstPoll = 100 * time.Millisecond
	lastPoll  = 10 * time.Second
	// outageTime is how long Wait keeps trying a server that it cannot reach.
	outageTime = 2 * time.Minute
)

// endStates are the states from which a job does not go on.
var endStates = []string{"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "BOOT_FAIL", "DEADLINE"}

// An Outcome is how a job ended.
type Outcome struct {
	State string // such as COMPLETED or TIMEOUT
	Code  int    // 0 only if it completed; 128 plus the signal if it was killed
}

// Wait follows a job to its end, and tells progress of each state on the way.
func (c *Client) Wait(ctx context.Context, id uint32, progress func(state string)) (Outcome, error) {
	shown, reached := "", time.Now()
	for pause := firstPoll; ; pause = min(pause*5/4, lastPoll) {
		job, err := c.state(ctx, id)
		switch _, isOutage := errors.AsType[*outageError](err); {
		case err == nil:
			if outcome, ended := job.outcome(); ended {
				return outcome, nil
			}
			reached = time.Now()
			if job.State[0] != shown {
				shown = job.State[0]
				progress(shown)
			}
		case !isOutage || time.Since(reached) > outageTime:
			return Outcome{}, cannotFollow(id, err)
		}
		select {
		case <-ctx.Done():
			return Outcome{}, cannotFollow(id, context.Cause(ctx))
		case <-time.After(pause):
		}
	}
}

func (c *Client) state(ctx context.Context, id uint32) (jobState, error) {
	var answer struct {
		Jobs []jobState `json:"jobs"`
	}
	if err := c.call(ctx, http.MethodGet, c.path(fmt.Sprint("job/", id)), nil, &answer); err != nil {
		return jobState{}, err
	}
	if len(answer.Jobs) == 0 || len(answer.Jobs[0].State) == 0 {
		return jobState{}, errUnknownJob
	}
	return answer.Jobs[0], nil
}

type jobState struct {
	State states   `json:"job_state"`
	Exit  exitCode `json:"exit_code"`
}

func (j jobState) outcome() (Outcome, bool) {
	state := j.State[0]
	if !slices.Contains(endStates, state) || slices.Contains(j.State, "COMPLETING") {
		return Outcome{}, false
	}
	if j.Exit == 0 && state != "COMPLETED" {
		return Outcome{state, 1}, true
	}
	return Outcome{state, int(j.Exit)}, true
}

// states is one string up to v0.0.39, then a list of the state and its flags.
type states []string

func (s *states) UnmarshalJSON(data []byte) error {
	*s = states{""}
	if json.Unmarshal(data, &(*s)[0]) == nil {
		return nil
	}
	return json.Unmarshal(data, (*[]string)(s))
}

// number is a plain number or, from v0.0.39, an object that may be unset.
type number int64

func (n *number) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*int64)(n)) == nil {
		return nil
	}
	var boxed struct {
		Set    bool  `json:"set"`
		Number int64 `json:"number"`
	}
	err := json.Unmarshal(data, &boxed)
	if boxed.Set {
		*n = number(boxed.Number)
	}
	return err
}

// exitCode is a wait status up to v0.0.39, then an object with its parts.
type exitCode int

func (e *exitCode) UnmarshalJSON(data []byte) error {
	var parts struct {
		Code   *number `json:"return_code"`
		Signal struct {
			ID number `json:"id"`
		} `json:"signal"`
	}
	if json.Unmarshal(data, &parts) != nil || parts.Code == nil {
		var status number
		if err := json.Unmarshal(data, &status); err != nil {
			return err
		}
		parts.Code, parts.Signal.ID = new(status>>8&0xff), status&0x7f
	}
	*e = exitCode(*parts.Code)
	if parts.Signal.ID != 0 {
		*e = exitCode(128 + parts.Signal.ID&0x7f)
	}
	return nil
}
