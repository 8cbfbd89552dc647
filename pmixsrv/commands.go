package pmixsrv

import (
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/pmix"
)

// The PMIx requests that every MPI program makes.

func (r *request) jobInfo() {
	p := r.proc
	r.accepted("in dialect %s", r.handshake.Format.Dialect)
	reply := r.encoder().Text(p.job.name)
	if p.isGo {
		r.send(reply.KVals(p.goJobInfo()))
	} else {
		r.send(reply.KVals(r.describeJob(p.job)))
	}
}

func (r *request) abort() {
	code, message := r.Status(), r.Text()
	r.Procs() // whatever it names, the whole step ends
	if r.accepted("with code %d", int(code)) {
		r.proc.raiseAbort(int(code), message)
		after(&r.server.mu, abortHold, func() { r.finish(nil) })
	}
}

func (r *request) commit() {
	var near, far []pmix.KVal
	for r.More() {
		scope, values := r.Scope(), r.Buffer().KVals()
		if scope != pmix.ScopeRemote {
			near = append(near, values...)
		}
		if scope != pmix.ScopeLocal {
			far = append(far, values...)
		}
	}
	if !r.accepted("of %d local and %d remote values", len(near), len(far)) {
		return
	}
	if p := r.proc; !p.isGo && p.library == r.library() {
		if library := committedLibrary(slices.Concat(near, far), r.library()); library != nil {
			p.declare(library)
		}
	}
	r.finish(r.proc.commit(near, far))
}

func timeoutOf(infos pmix.Infos) time.Duration {
	const year = 365 * 24 * 3600
	seconds, _ := infos.Int(pmix.KeyTimeout)
	return time.Duration(min(max(seconds, 0), year)) * time.Second
}

// fence also serves connect and disconnect: every job of a step can always reach the others.
func (r *request) fence() {
	procs, infos := r.Procs(), r.Infos()
	if !r.accepted("over %d entries", len(procs)) {
		return
	}
	if len(procs) == 0 {
		procs = []pmix.Proc{{Namespace: r.proc.job.name, Rank: pmix.RankWildcard}}
	}
	m, err := r.server.resolve(procs)
	if err != nil {
		r.finish(err)
		return
	}
	done := func(_ uint64, err error) {
		clear(r.blocksSent) // the ranks may have committed more
		if err == nil && r.handshake.IsGo() {
			r.send(r.ok().Infos(pmix.Infos{{Key: pmix.KeyOnlyJob, Value: pmix.Bool(len(r.server.jobs) == 1)}})) // see pmix.Client.LastFence
			return
		}
		if err != nil || r.command != pmix.CmdConnect {
			r.finish(err)
			return
		}
		reply := r.ok()
		for _, part := range m {
			if part.job != r.proc.job {
				reply.Blob(r.encoder().Text(part.job.name).KVals(r.describeJob(part.job)))
			}
		}
		r.send(reply)
	}
	r.proc.enter(collective{r.command.String(), m, infos.Flag(pmix.KeyCollect), timeoutOf(infos), done})
}

// target finds the job that a get names, and answers the request if there is no such rank.
func (r *request) target(named pmix.Proc) (*job, pmix.Rank, bool) {
	if named.Rank != pmix.RankWildcard {
		named = r.server.expandGroups([]pmix.Proc{named})[0]
	}
	j, err := r.server.jobNamed(named.Namespace)
	if err == nil && !j.has(named.Rank) && named.Rank != pmix.RankWildcard && named.Rank != pmix.RankUndefined {
		err = refuse(pmix.StatusNotFound, "job %s has no rank %d", j.name, named.Rank)
	}
	if err != nil {
		r.finish(err)
	}
	return j, named.Rank, err == nil
}

func (r *request) get() {
	named := pmix.Proc{Namespace: r.Text(), Rank: r.Rank()}
	infos, key := r.Infos(), ""
	if r.More() {
		key = r.Text()
	}
	if !r.accepted("%q from rank %d of %s", key, int32(named.Rank), named.Namespace) {
		return
	}
	j, rank, found := r.target(named)
	if !found {
		return
	}
	answer := func(values []pmix.KVal) {
		if hasKey(values, key) {
			r.send(r.ok().Blob(r.encoder().Item(named).KVals(values)))
		} else {
			r.finish(pmix.StatusNotFound)
		}
	}
	if !j.has(rank) {
		answer(r.server.jobKeys(j, true))
		return
	}
	reserved := strings.HasPrefix(key, "pmix.")
	if reserved {
		if known := r.server.rankKeys(j, int(rank)); hasKey(known, key) {
			answer(known)
			return
		}
	}
	g := &get{
		job: j, rank: int(rank), key: key, timeout: timeoutOf(infos),
		wait: !reserved && !infos.Flag(pmix.KeyImmediate), fresh: infos.Flag(keyRefresh),
	}
	g.done = func(wanted *rankData, err error) {
		if err != nil {
			r.finish(err)
		} else {
			r.sendData(j, named, append([]*rankData{wanted}, r.newNeighbours(g)...))
		}
	}
	r.proc.get(g)
}

// newNeighbours repeats a block to a client only once it has doubled,
// so that a client which asks for ranks as they commit gets each twice at most.
func (c *client) newNeighbours(g *get) []*rankData {
	key, found := g.neighbours()
	if len(found) <= 2*c.blocksSent[key] {
		return nil
	}
	if c.blocksSent == nil {
		c.blocksSent = map[block]int{}
	}
	c.blocksSent[key] = len(found)
	return found
}

func (r *request) sendData(j *job, named pmix.Proc, found []*rankData) {
	reply := r.ok()
	for i, data := range found {
		owner := j.proc(data.rank)
		if i == 0 {
			owner = named
		}
		blob := r.encoder().Item(owner).KVals(data.values)
		if !r.handshake.IsGo() && j.procs[data.rank] == nil {
			blob.KVals(r.server.placeKeys(j, data.rank))
		}
		reply.Blob(blob)
	}
	r.send(reply)
}

func (r *request) refresh() {
	named := pmix.Proc{Namespace: r.Text(), Rank: r.Rank()}
	if !r.accepted("of rank %d of %s", int32(named.Rank), named.Namespace) {
		return
	}
	j, rank, found := r.target(named)
	if found && !j.has(rank) {
		r.finish(nil)
	} else if found {
		r.proc.get(&get{job: j, rank: int(rank), fresh: true, done: func(data *rankData, err error) {
			if err != nil {
				r.finish(err)
			} else {
				r.send(r.ok().KVals(data.values))
			}
		}})
	}
}

func (r *request) finalize() {
	r.accepted("")
	r.proc.client, r.proc.connected = nil, false
	r.proc.finish(func() { r.finish(nil) })
}

func (r *request) jobControl() {
	r.Procs()
	infos := r.Infos()
	if !r.accepted("with %s", keysOf(infos)) {
		return
	}
	if err := r.server.registerCleanup(infos); err == pmix.StatusUnsupported { //nolint:errorlint // never wrapped
		r.unsupported("job control with " + keysOf(infos))
	} else {
		r.finish(err)
	}
}

func keysOf(infos []pmix.Info) string {
	keys := make([]string, len(infos))
	for i, info := range infos {
		keys[i] = info.Key
	}
	return strings.Join(keys, ",")
}
