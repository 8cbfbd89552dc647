package core

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"hash/fnv"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// MaxGroupSize bounds the group that a description from elsewhere may claim.
const MaxGroupSize = 1 << 24

// A groupInfo describes one group of an Intercomm to the other.
type groupInfo struct {
	Unique uint64     `json:"unique,string"` // never used again
	Runs   []rankSpan `json:"runs"`
	// Contacts is for a group that the launcher may know nothing of. It holds secrets.
	Contacts []contact `json:"contacts,omitempty"`
}

// A rankSpan is a run of consecutive ranks of one job.
type rankSpan struct {
	Job   string `json:"job"`
	First int    `json:"first"`
	Count int    `json:"count"`
}

func (g groupInfo) encode() []byte {
	text, _ := json.Marshal(g) // numbers and strings cannot fail
	return text
}

var errMalformedGroup = mpierr.Invalid("the other group's description is malformed")

func decodeGroupInfo(text []byte) (groupInfo, error) {
	var g groupInfo
	if json.Unmarshal(text, &g) != nil || len(g.Runs) == 0 {
		return groupInfo{}, errMalformedGroup
	}
	total := 0
	for _, run := range g.Runs {
		if run.First < 0 || run.First > MaxGroupSize || run.Count < 1 || run.Count > MaxGroupSize-total {
			return groupInfo{}, errMalformedGroup
		}
		total += run.Count
	}
	return g, nil
}

// groupInfo describes c's members, for the call with the given digest.
func (c *Comm) groupInfo(digest uint64) groupInfo {
	c.e.Lock()
	defer c.e.Unlock()
	var runs []rankSpan
	for rank := range c.Size() {
		id := c.e.Identity(c.p2p.Peer(rank))
		last := len(runs) - 1
		if last >= 0 && runs[last].Job == id.Job && runs[last].First+runs[last].Count == id.Rank {
			runs[last].Count++
		} else {
			runs = append(runs, rankSpan{id.Job, id.Rank, 1})
		}
	}
	// Digests repeat between jobs, but the leader's identity does not.
	return groupInfo{Unique: signature.Mix(signature.Mix(digest, hashText(runs[0].Job)), uint64(runs[0].First)), Runs: runs}
}

// A Leader is the rank that finds the other group for its own.
type Leader struct {
	Rank int
	// Mistake is in the arguments that only the leader needs. Only the leader's counts, and all ranks return it.
	Mistake error
}

// A CodedError is a leader's mistake with a number of the binding's, which the other ranks get too.
type CodedError struct {
	Code int
	Err  error
}

func (e *CodedError) Error() string { return e.Err.Error() }

// Unwrap returns e.Err.
func (e *CodedError) Unwrap() error { return e.Err }

// A findGroup is how a leader finds the other group. first says that the leader's own comes first.
type findGroup func(own groupInfo) (other groupInfo, first bool, err error)

// A leaderResult is what a leader tells its group after looking for the other one.
type leaderResult struct {
	Other   groupInfo
	First   bool
	Failure string // why there is no other group
	Class   int    // of the failure, as classIndex gives it
	Code    int    // of the failure, if that is a CodedError
}

// found reports whether this rank knows the other group.
func (r *leaderResult) found() bool { return len(r.Other.Runs) > 0 }

// join has c's leader find another group, and makes the Intercomm on every rank.
func (c *Comm) join(ctx context.Context, kind signature.Kind, name string, leader Leader, find findGroup) (*Intercomm, error) {
	if c.Rank() == leader.Rank {
		c.reportEarly(kind.String(), leader.Mistake)
	}
	// The leader goes to the other group only once all of its own have entered the call.
	var digest uint64
	barrier := &coll.Call{Signature: signature.Signature{Kind: signature.Barrier}}
	err := c.inSteps(ctx, &signature.Signature{Kind: kind, Root: int32(leader.Rank)}, 0, func(r *coll.Runner) {
		r.Step(barrier)
		digest = r.Digest()
	})
	if err != nil {
		return nil, err
	}
	own := c.groupInfo(digest)
	result, err := c.findOther(ctx, kind, own, leader, find)
	if err == nil {
		err = c.cancelJoin(ctx)
	}
	if err == nil { // the leader succeeds only if all its ranks know the other group
		err = c.Collective(ctx, barrier)
	}
	if err == nil {
		return c.link(own, result.Other, result.First, name)
	}
	if result.found() {
		c.abandonJoin(kind.String(), own, &result, c.Rank() == leader.Rank, err)
	}
	return nil, err
}

// findOther returns the other group, even with an error if that may have joined. The leaders of
// NewIntercomm meet a second time, with contacts, if the first shows that the groups span jobs.
func (c *Comm) findOther(ctx context.Context, kind signature.Kind, own groupInfo, leader Leader, find findGroup) (leaderResult, error) {
	if kind == signature.Spawn || kind == signature.Intercomm {
		result, err := c.askLeader(ctx, own, leader, find)
		if kind == signature.Spawn || inOneJob(own, result.Other) {
			return result, err
		}
		if err != nil {
			return leaderResult{}, err
		}
	}
	var err error
	own.Contacts, err = c.gatherContacts(ctx)
	if err != nil {
		return leaderResult{}, cmp.Or(c.cancelJoin(ctx), err)
	}
	return c.askLeader(ctx, own, leader, find)
}

// meetingTime is how long leaders that have met go on after a context has ended. If one left
// at once, the other could succeed alone.
const meetingTime = 10 * time.Second

// forMeeting returns a context that ends meetingTime after ctx.
func forMeeting(ctx context.Context) (context.Context, context.CancelFunc) {
	meeting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(meetingTime, cancel) })
	return meeting, func() {
		stop()
		cancel()
	}
}

// inOneJob reports whether two groups can reach each other without contacts.
func inOneJob(a, b groupInfo) bool {
	job := a.Runs[0].Job
	return !slices.ContainsFunc(slices.Concat(a.Runs, b.Runs), func(run rankSpan) bool { return run.Job != job })
}

// askLeader has the leader find the other group, and gives every rank the result.
func (c *Comm) askLeader(ctx context.Context, own groupInfo, leader Leader, find findGroup) (leaderResult, error) {
	var result leaderResult
	var failure error
	if c.Rank() == leader.Rank {
		failure = leader.Mistake
		if failure == nil {
			result.Other, result.First, failure = find(own)
		}
	}
	if err := c.cancelJoin(ctx); err != nil {
		return result, err
	}
	err := c.shareLeaderResult(ctx, leader.Rank, &result, failure)
	return result, err
}

// cancelJoin revokes c if ctx has ended between the steps of a join, and returns the call's error.
func (c *Comm) cancelJoin(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	c.Revoke()
	return mpierr.Errorf(mpierr.ErrRevoked, "%w, which revokes the communicator", ctx.Err())
}

// shareLeaderResult gives every rank the leader's result, or returns its failure.
func (c *Comm) shareLeaderResult(ctx context.Context, leader int, result *leaderResult, failure error) error {
	var text []byte
	if failure != nil {
		*result = leaderResult{Failure: causeOf(failure).Error(), Class: classIndex(failure)}
	}
	if coded, ok := errors.AsType[*CodedError](failure); ok {
		result.Code = coded.Code
	}
	if c.Rank() == leader {
		text, _ = json.Marshal(result) // numbers and strings cannot fail
	}
	text, err := allgather(ctx, c, text)
	if err != nil {
		return err
	}
	if failure != nil {
		return failure
	}
	if err := json.Unmarshal(text, result); err != nil || result.Failure == "" {
		return err
	}
	return result.failure()
}

func (r *leaderResult) failure() error {
	err := errors.New("on the leader: " + r.Failure)
	if r.Class >= 0 {
		err = mpierr.Errorf(sharedClasses[r.Class], "%w", err)
	}
	if r.Code != 0 {
		return &CodedError{r.Code, err}
	}
	return err
}

// link makes the Intercomm between c, which own describes, and other.
func (c *Comm) link(own, other groupInfo, first bool, name string) (*Intercomm, error) {
	s := c.session
	localID, mergedID := joinIDs(own, other, first)
	s.linking.Lock()
	defer s.linking.Unlock()
	var remote []int32
	c.e.Lock()
	if c.e.Made(mergedID) {
		c.e.Unlock()
		return nil, errJoinAbandoned
	}
	s.contacts.add(other.Contacts, s.env.Job) // under the lock, so that none is removed before PeerOf
	for _, run := range other.Runs {
		for rank := run.First; rank < run.First+run.Count; rank++ {
			remote = append(remote, int32(c.e.PeerOf(procid.ID{Job: run.Job, Rank: rank})))
		}
	}
	c.e.Unlock()
	local := c.Group()
	if shared := local.Intersection(local.with(remote)).Size(); shared > 0 {
		return nil, mpierr.Invalid("the two groups have %d processes in common, and must have none", shared)
	}
	ic := &Intercomm{local: s.newComm(localID, c.Rank(), local.peers, "")}
	if first {
		ic.remoteStart = c.Size()
		ic.merged = s.newComm(mergedID, c.Rank(), engine.ListPeers(slices.Concat(local.list(), remote)), name)
	} else {
		ic.merged = s.newComm(mergedID, len(remote)+c.Rank(), engine.ListPeers(slices.Concat(remote, local.list())), name)
	}
	return ic, nil
}

func joinIDs(own, other groupInfo, first bool) (local, merged uint64) {
	local = signature.Mix(own.Unique, ^other.Unique)
	if first {
		return local, signature.Mix(own.Unique, other.Unique)
	}
	return local, signature.Mix(other.Unique, own.Unique)
}

func hashText(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text)) // a hash cannot fail
	return h.Sum64()
}
