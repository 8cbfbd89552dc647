package pmixfront

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
)

// The maps of a whole job grow with it, so they are not in the job info: a rank that wants one asks.
const (
	keyNodeList   = "pmix.nlist"
	keyNodeMap    = "pmix.nmap"
	keyProcessMap = "pmix.pmap"
	keyANLMap     = "pmix.anlmap"
	// rawMap starts a node or process map that is a plain list.
	rawMap = "raw:"
)

// jobValues gives the answer to a get that names no rank. It may lack the key.
func (f *Frontend) jobValues(j *jobmap.Job, key string) []pmix.KVal {
	switch key {
	case keyANLMap:
		if mapping := f.stateOf(j).mapping(); mapping != "" {
			return []pmix.KVal{kval(key, pmix.String(mapping))}
		}
	case keyNodeMap:
		return []pmix.KVal{kval(key, pmix.String(rawMap+f.nodeList(j)))}
	case keyProcessMap:
		var lists []string
		for _, node := range f.stateOf(j).nodes() {
			lists = append(lists, rankList(j.Ranks.Ranks(node)))
		}
		return []pmix.KVal{kval(key, pmix.String(rawMap+strings.Join(lists, ";")))}
	case keyNodeList:
		// The next question is which ranks each has, and libpmix 4.2.3 to 5.0.6 would not send it here.
		values := []pmix.KVal{kval(key, pmix.String(f.nodeList(j)))}
		for _, node := range f.stateOf(j).nodes() {
			values = append(values, f.nodeArray(node, peerKeys(j.Ranks.Ranks(node))))
		}
		return values
	}
	return f.jobKeys(j)
}

func (f *Frontend) nodeList(jobs ...*jobmap.Job) string {
	var names []string
	listed := map[int]bool{}
	for _, j := range jobs {
		for _, node := range f.stateOf(j).nodes() {
			if !listed[node] {
				listed[node] = true
				names = append(names, f.server.Step().NodeName(node))
			}
		}
	}
	return strings.Join(names, ",")
}

// rankList has no ranges, which not every client reads.
func rankList(ranks []int) string {
	texts := make([]string, len(ranks))
	for i, rank := range ranks {
		texts[i] = strconv.Itoa(rank)
	}
	return strings.Join(texts, ",")
}

// peerKeys describe the ranks that a job has on one node.
func peerKeys(ranks []int) []pmix.KVal {
	return []pmix.KVal{
		kval(pmix.KeyLocalPeers, pmix.String(rankList(ranks))),
		kval(pmix.KeyLocalSize, count(len(ranks))),
		kval(keyLocalLeader, rankValue(ranks[0])),
	}
}

// nodeArray says that values belong to a node.
func (f *Frontend) nodeArray(node int, values []pmix.KVal) pmix.KVal {
	var infos []pmix.Info
	for _, kv := range slices.Concat(f.nodeKeys(node), values) {
		infos = append(infos, pmix.Info{Key: kv.Key, Value: kv.Value})
	}
	return kval(pmix.KeyNodeArray, pmix.ArrayOf(infos))
}

func (f *Frontend) nodeKeys(node int) []pmix.KVal {
	return []pmix.KVal{kval(pmix.KeyHostname, pmix.String(f.server.Step().NodeName(node))), kval(pmix.KeyNodeID, count(node))}
}

// ranksOn finds a node by its name, and the ranks that a job has there.
func (f *Frontend) ranksOn(j *jobmap.Job, name string) (node int, ranks []int) {
	if f.nodeNumbers == nil {
		f.nodeNumbers = map[string]int{}
		for node := range f.server.Step().Nodes {
			f.nodeNumbers[f.server.Step().NodeName(node)] = node
		}
	}
	node, known := f.nodeNumbers[name]
	if !known {
		return 0, nil
	}
	return node, j.Ranks.Ranks(node)
}

// getOfNode answers a get that names a node, which is how libpmix up to 4.2.2 resolves peers.
func (r *request) getOfNode(j *jobmap.Job, named pmix.Proc, name string) {
	node, ranks := r.front.ranksOn(j, name)
	if len(ranks) == 0 {
		r.finish(pmix.StatusNotFound)
		return
	}
	r.send(r.ok().Blob(r.encoder().Item(named).Item(r.front.nodeArray(node, peerKeys(ranks)))))
}

// namedJobs finds a job, or all for the empty name. It answers the request if there is none.
func (r *request) namedJobs(name string) ([]*jobmap.Job, bool) {
	if name == "" {
		return r.server.Jobs(), true
	}
	j, _, found := r.target(pmix.Proc{Namespace: name, Rank: pmix.RankWildcard})
	return []*jobmap.Job{j}, found
}

func (r *request) resolveNodes() {
	name := r.Text()
	if !r.checkAndLog("of %q", name) {
		return
	}
	if jobs, found := r.namedJobs(name); found {
		r.send(r.ok().Text(r.front.nodeList(jobs...)))
	}
}

func (r *request) resolvePeers() {
	node, name := r.Text(), r.Text()
	if !r.checkAndLog("of %q on %q", name, node) {
		return
	}
	if jobs, found := r.namedJobs(name); found {
		r.send(r.ok().Procs(r.front.procsOn(node, jobs)))
	}
}

func (f *Frontend) procsOn(node string, jobs []*jobmap.Job) (procs []pmix.Proc) {
	for _, j := range jobs {
		ranks := j.Local
		if node != f.server.Config.NodeName {
			_, ranks = f.ranksOn(j, node)
		}
		for _, rank := range ranks {
			procs = append(procs, j.Proc(rank))
		}
	}
	return procs
}
