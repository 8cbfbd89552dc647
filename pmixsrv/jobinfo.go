package pmixsrv

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/version"
)

// Standard keys that only a server needs.
const (
	keyAppRank          = "pmix.apprank"
	keyAppSize          = "pmix.app.size"
	keyAppLeader        = "pmix.aldr"
	keyLocalLeader      = "pmix.lldr"
	keyNodeSize         = "pmix.node.size"
	keyRefresh          = "pmix.get.refresh"
	keyHost             = "pmix.host"
	keyCleanupRecursive = "pmix.clnup.recurse"
	keyEventTargets     = "pmix.evrange"
	keyEventNonDefault  = "pmix.evnondef"
	keyLogStderr        = "pmix.log.stderr"
	keyLogStdout        = "pmix.log.stdout"
	keySetVariable      = "pmix.envar.set"
)

func count(n int) pmix.Number { return pmix.Uint32(uint32(n)) }

func rankValue(rank int) pmix.Number { return pmix.RankValue(pmix.Rank(rank)) }

func kval(key string, value pmix.Value) pmix.KVal { return pmix.KVal{Key: key, Value: value} }

// goJobInfo is all that a Go rank needs. Its size depends on neither the job's nor the node's.
func (p *proc) goJobInfo() []pmix.KVal {
	s := p.server
	app, _, _ := p.job.app(p.rank)
	return append([]pmix.KVal{
		kval(pmix.KeyRelease, pmix.String(version.Release)),
		kval(pmix.KeyRankMap, pmix.String(p.job.ranks.String())),
		kval(pmix.KeyStepKey, pmix.Bytes(s.stepKey)),
		kval(pmix.KeyHostname, pmix.String(s.cfg.NodeName)),
		kval(pmix.KeyNetwork, pmix.String(netif.DescribeHost())),
		kval(pmix.KeyAppNumber, count(app)),
	}, s.parentKeys(p.job)...)
}

func (s *Server) parentKeys(j *job) []pmix.KVal {
	parent := s.jobs[j.parent.GetJob()]
	if j.parent == nil || parent == nil {
		return nil
	}
	return []pmix.KVal{kval(pmix.KeyParent, parent.proc(int(j.parent.Rank))), kval(pmix.KeySpawned, pmix.Bool(true))}
}

// describeJob is a job's info for libpmix. Only this node's ranks are described.
func (c *client) describeJob(j *job) []pmix.KVal {
	s := c.server
	values := s.jobKeys(j, false)
	if j == c.proc.job {
		if dir := s.scratchDir(); dir != "" {
			values = append(values,
				kval(pmix.KeyTempDir, pmix.String(dir)),
				kval(pmix.KeyJobDir, pmix.String(filepath.Join(dir, strconv.Itoa(int(j.id))))),
				kval(pmix.KeyServerCleanup, pmix.Bool(true)))
		}
		if c.topology != "" {
			values = append(values, kval(keyTopology, pmix.String(c.topology)))
		}
		_, first, size := j.app(c.proc.rank)
		values = append(values, kval(keyAppSize, count(size)), kval(keyAppLeader, rankValue(first)))
	}
	for _, rank := range j.local {
		blob := c.encoder().Rank(pmix.Rank(rank)).KVals(s.rankKeys(j, rank))
		values = append(values, kval(pmix.KeyProcBlob, pmix.Bytes(blob.Payload())))
	}
	return values
}

func (s *Server) jobKeys(j *job, flat bool) []pmix.KVal {
	values := []pmix.KVal{
		kval(pmix.KeyJobSize, count(j.size)),
		kval(pmix.KeyMaxSize, count(j.size)),
		kval(pmix.KeyUniverseSize, pmix.Uint32(s.universe)),
		kval(pmix.KeyNumNodes, count(wholeJob(j).nodes().size())),
		kval(pmix.KeyNumApps, count(max(len(j.appSizes), 1))),
		kval(pmix.KeyJobID, pmix.String(j.name)),
	}
	if len(j.local) == 0 {
		return values
	}
	peers := make([]string, len(j.local))
	for i, rank := range j.local {
		peers[i] = strconv.Itoa(rank)
	}
	local := []pmix.KVal{
		kval(pmix.KeyLocalPeers, pmix.String(strings.Join(peers, ","))),
		kval(pmix.KeyLocalSize, count(len(j.local))),
		kval(keyLocalLeader, rankValue(j.local[0])),
		kval(keyNodeSize, count(len(s.procs))),
	}
	if values = append(values, local...); flat {
		return values
	}
	// Some clients look for a node's keys here and others above. Missing them is no
	// error to a client: it silently does without shared memory.
	var node []pmix.Info
	for _, kv := range slices.Concat(s.placeKeys(j, j.local[0]), local) {
		node = append(node, pmix.Info{Key: kv.Key, Value: kv.Value})
	}
	return append(values, kval(pmix.KeyNodeArray, pmix.ArrayOf(node)))
}

func (s *Server) placeKeys(j *job, rank int) []pmix.KVal {
	node := j.ranks.NodeOf(rank)
	return []pmix.KVal{kval(pmix.KeyHostname, pmix.String(s.nodeName(node))), kval(pmix.KeyNodeID, count(node))}
}

// rankKeys are the standard keys of any rank, which follow from the rank map.
func (s *Server) rankKeys(j *job, rank int) []pmix.KVal {
	app, first, _ := j.app(rank)
	localRank, _ := slices.BinarySearch(j.nodeMates(rank), rank)
	nodeRank := localRank
	if j.id != 0 && j.procs[rank] != nil {
		nodeRank = j.procs[rank].nodeRank
	}
	return slices.Concat(s.placeKeys(j, rank), s.parentKeys(j), []pmix.KVal{
		kval(pmix.KeyLocalRank, pmix.Uint16(uint16(localRank))),
		kval(pmix.KeyNodeRank, pmix.Uint16(uint16(nodeRank))),
		kval(pmix.KeyGlobalRank, rankValue(rank)),
		kval(pmix.KeyAppNumber, count(app)),
		kval(keyAppRank, rankValue(rank-first)),
	})
}
