package pmixfront

import (
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/cleanup"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server/fence"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The PMIx requests that every MPI program makes.

func (r *request) jobInfo() {
	r.checkAndLog("in dialect %s", r.handshake.Format.Dialect)
	if r.handshake.IsGo() {
		r.send(r.encoder().Text(r.rank.Job().Name).KVals(r.goJobInfo()))
		return
	}
	r.awaitBindings()
}

func (r *request) sendJobInfo() {
	r.send(r.encoder().Text(r.rank.Job().Name).KVals(r.describeJob(r.rank.Job())))
}

func (r *request) abort() {
	code, message := r.Status(), r.Text()
	r.Procs() // whatever it names, the whole step ends
	if r.checkAndLog("with code %d", int(code)) {
		r.rank.Abort(r.caller().Find(r.rank.PID()), int(code), message)
		r.server.After(grace.AbortHold, func() { r.finish(nil) })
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
	if !r.checkAndLog("of %d local and %d remote values", len(near), len(far)) {
		return
	}
	if !r.handshake.IsGo() && r.rank.Library() == r.library() {
		if library := committedLibrary(slices.Concat(near, far), r.library()); library != nil {
			r.rank.Declare(library)
		}
	}
	r.finish(r.rank.Commit(near, far))
}

func timeoutOf(infos pmix.Infos) time.Duration {
	const year = 365 * 24 * 3600
	seconds, _ := infos.Int(pmix.KeyTimeout)
	return time.Duration(min(max(seconds, 0), year)) * time.Second
}

// fence also serves connect and disconnect: every job of a step can always reach the others.
func (r *request) fence() {
	procs, infos := r.Procs(), r.Infos()
	if !r.checkAndLog("over %d entries", len(procs)) {
		return
	}
	if len(procs) == 0 {
		procs = []pmix.Proc{{Namespace: r.rank.Job().Name, Rank: pmix.RankWildcard}}
	}
	m, err := r.front.groups.resolve(procs)
	if err != nil {
		r.finish(err)
		return
	}
	done := func(_ fence.Result, err error) {
		clear(r.blocksSent) // the ranks may have committed more
		if err == nil && r.handshake.IsGo() {
			r.send(r.ok().Infos(pmix.Infos{{Key: pmix.KeyOnlyJob, Value: pmix.Bool(len(r.server.Jobs()) == 1)}})) // see pmix.Client.LastFence
			return
		}
		if err != nil || r.command != pmix.CmdConnect {
			r.finish(err)
			return
		}
		reply := r.ok()
		for _, part := range m {
			if part.Job != r.rank.Job() {
				reply.Blob(r.encoder().Text(part.Job.Name).KVals(r.describeJob(part.Job)))
			}
		}
		r.send(reply)
	}
	entry := fence.Entry{Kind: r.command.String(), Members: m, Timeout: timeoutOf(infos), Done: done}
	r.rank.Fence(entry, infos.Flag(pmix.KeyCollect))
}

// target finds the job that a get names, and answers the request if there is no such rank.
func (r *request) target(named pmix.Proc) (*jobmap.Job, pmix.Rank, bool) {
	if named.Rank != pmix.RankWildcard {
		named = r.front.groups.expand([]pmix.Proc{named})[0]
	}
	j, err := r.server.JobNamed(named.Namespace)
	if err == nil && !j.Has(named.Rank) && named.Rank != pmix.RankWildcard && named.Rank != pmix.RankUndefined {
		err = wire.Refuse(pmix.StatusNotFound, "job %s has no rank %d", j.Name, named.Rank)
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
	if !r.checkAndLog("%q from rank %d of %s", key, int32(named.Rank), named.Namespace) {
		return
	}
	j, rank, found := r.target(named)
	if !found {
		return
	}
	if host := infos.Text(pmix.KeyHostname); host != "" && !j.Has(rank) {
		r.getOfNode(j, named, host)
		return
	}
	if known := r.front.knownValues(j, rank, key, infos); known != nil {
		r.send(r.ok().Blob(r.encoder().Item(named).KVals(known)))
		return
	}
	if !j.Has(rank) {
		r.finish(pmix.StatusNotFound)
		return
	}
	g := &server.Get{
		Job: j, Rank: int(rank), Key: key, Timeout: timeoutOf(infos),
		Wait: !isReserved(key) && !infos.Flag(pmix.KeyImmediate), Fresh: infos.Flag(pmix.KeyRefresh),
	}
	g.Done = func(wanted *server.RankData, err error) {
		if err != nil {
			r.answer(err) // libraries ask for values that they can do without
		} else {
			r.sendData(j, named, append([]*server.RankData{wanted}, r.newNeighbours(g)...))
		}
	}
	r.rank.Get(g)
}

func isReserved(key string) bool { return strings.HasPrefix(key, "pmix.") }

// knownValues answers a get from what the server itself knows, or returns nil.
func (f *Frontend) knownValues(j *jobmap.Job, rank pmix.Rank, key string, infos pmix.Infos) []pmix.KVal {
	var values []pmix.KVal
	if !j.Has(rank) {
		values = f.jobValues(j, key)
	} else if isReserved(key) {
		values = f.rankKeys(j, int(rank))
	}
	if server.HasKey(values, key) {
		return values
	}
	return f.groups.qualifiedValue(pmix.Proc{Namespace: j.Name, Rank: rank}, key, infos)
}

// fewPeers is how many addresses a Go rank gets one by one. Many need no more, and
// a block for each rank costs a node the square of their number.
const fewPeers = 4

// newNeighbours repeats a block to a client only once it has doubled,
// so that a client which asks for ranks as they commit gets each twice at most.
func (c *client) newNeighbours(g *server.Get) []*server.RankData {
	c.getsAnswered++
	if c.handshake.IsGo() && c.getsAnswered <= fewPeers {
		return nil
	}
	key, found := g.Neighbours()
	if len(found) <= 2*c.blocksSent[key] {
		return nil
	}
	if c.blocksSent == nil {
		c.blocksSent = map[server.Block]int{}
	}
	c.blocksSent[key] = len(found)
	return found
}

func (r *request) sendData(j *jobmap.Job, named pmix.Proc, found []*server.RankData) {
	reply, blob := r.ok(), r.encoder()
	for i, data := range found {
		owner := j.Proc(data.Rank)
		if i == 0 {
			owner = named
		}
		blob.Reset().Item(owner).KVals(data.Values)
		if !r.handshake.IsGo() && !j.IsLocal(data.Rank) {
			blob.KVals(r.front.nodeKeys(j.Ranks.NodeOf(data.Rank)))
		}
		reply.Blob(blob)
		if i == 0 { // ranks commit about as much as each other
			reply.Grow(len(reply.Payload()) * (len(found) - 1))
		}
	}
	r.send(reply)
}

func (r *request) refresh() {
	named := pmix.Proc{Namespace: r.Text(), Rank: r.Rank()}
	if !r.checkAndLog("of rank %d of %s", int32(named.Rank), named.Namespace) {
		return
	}
	j, rank, found := r.target(named)
	if found && !j.Has(rank) {
		r.finish(nil)
	} else if found {
		r.rank.Get(&server.Get{Job: j, Rank: int(rank), Fresh: true, Done: func(data *server.RankData, err error) {
			if err != nil {
				r.finish(err)
			} else {
				r.send(r.ok().KVals(data.Values))
			}
		}})
	}
}

func (r *request) finalize() {
	r.checkAndLog("")
	r.rank.Finalize(func() { r.finish(nil) })
}

func (r *request) jobControl() {
	r.Procs()
	infos := r.Infos()
	if !r.checkAndLog("with %s", keysOf(infos)) {
		return
	}
	if err := registerCleanup(&r.server.Files, infos); err == pmix.StatusUnsupported { //nolint:errorlint // never wrapped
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

// registerCleanup serves the part of job control that libraries use.
func registerCleanup(files *cleanup.Files, infos pmix.Infos) error {
	var err error = pmix.StatusUnsupported
	for _, info := range infos {
		if info.Key != pmix.KeyCleanupFile && info.Key != pmix.KeyCleanupDir {
			continue
		}
		list, _ := pmix.AsString(info.Value)
		tree := info.Key == pmix.KeyCleanupDir && infos.Flag(keyCleanupRecursive)
		for path := range strings.SplitSeq(list, ",") {
			err = files.Track(path, tree)
			if err != nil {
				return err
			}
		}
	}
	return err
}
