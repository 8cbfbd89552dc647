package pmixfront

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server/fence"
)

// Standard keys that only a server needs.
const (
	keyAppRank          = "pmix.apprank"
	keyAppSize          = "pmix.app.size"
	keyAppLeader        = "pmix.aldr"
	keyLocalLeader      = "pmix.lldr"
	keyAppArgs          = "pmix.app.argv"
	keyRankOffset       = "pmix.offset"
	keyUserID           = "pmix.euid"
	keyLocalProcs       = "pmix.lprocs"
	keyRankDir          = "pmix.pdir"
	keyRestarts         = "pmix.reinc"
	keyNodeSize         = "pmix.node.size"
	keyCleanupRecursive = "pmix.clnup.recurse"
	keyEventNonDefault  = "pmix.evnondef"
	keyLogStderr        = "pmix.log.stderr"
	keyLogStdout        = "pmix.log.stdout"
)

func count(n int) pmix.Number { return pmix.Uint32(uint32(n)) }

func rankValue(rank int) pmix.Number { return pmix.RankValue(pmix.Rank(rank)) }

func kval(key string, value pmix.Value) pmix.KVal { return pmix.KVal{Key: key, Value: value} }

// goJobInfo is all that a Go rank needs. Its size depends on neither the job's nor the node's.
func (c *client) goJobInfo() []pmix.KVal {
	s, p := c.server, c.rank
	return append([]pmix.KVal{
		kval(pmix.KeyRelease, pmix.String(version.Release)),
		kval(pmix.KeyRankMap, pmix.String(p.Job().Ranks.String())),
		kval(pmix.KeyStepKey, pmix.Bytes(s.Step().Key)),
		kval(pmix.KeyHostname, pmix.String(s.Config.NodeName)),
		kval(pmix.KeyNetwork, pmix.String(netif.DescribeHost())),
		kval(pmix.KeyAppNumber, count(p.Job().AppNumber(p.Number))),
		kval(pmix.KeyUniverseSize, pmix.Uint32(s.Step().Universe)),
	}, c.front.parentKeys(p.Job())...)
}

func (f *Frontend) parentKeys(j *jobmap.Job) []pmix.KVal {
	parent, spawned := f.server.ParentOf(j)
	if !spawned {
		return nil
	}
	return []pmix.KVal{kval(pmix.KeyParent, parent), kval(pmix.KeySpawned, pmix.Bool(true))}
}

// describeJob is a job's info for libpmix. Only this node's ranks are described.
func (c *client) describeJob(j *jobmap.Job) []pmix.KVal {
	f := c.front
	values := f.jobKeys(j)
	if len(j.Local) > 0 {
		// Some clients look for a node's keys here and others among the job's. Missing them
		// is no error to a client: it silently does without shared memory.
		procs := kval(keyLocalProcs, pmix.ArrayOf(f.procsOn(c.server.Config.NodeName, c.server.Jobs())))
		values = append(values, f.nodeArray(c.server.Config.Node, append(f.localKeys(j), procs)))
	}
	for _, rank := range j.Local {
		values = append(values, c.rankBlob(rank, f.rankKeys(j, rank)))
	}
	if j != c.rank.Job() {
		return values
	}
	if c.topology != "" {
		values = append(values, kval(keyTopology, pmix.String(c.topology)))
	}
	own := []pmix.KVal{kval(keyRestarts, count(0))}
	if j.Parent == nil {
		own = append(own, kval(pmix.KeySpawned, pmix.Bool(false)))
	}
	values = append(values, c.rankBlob(c.rank.Number, own))
	return slices.Concat(values, c.directoryKeys(), c.commandKeys(), appKeys(j, c.rank.Number))
}

func (c *client) rankBlob(rank int, values []pmix.KVal) pmix.KVal {
	return kval(pmix.KeyProcBlob, pmix.Bytes(c.encoder().Rank(pmix.Rank(rank)).KVals(values).Payload()))
}

// directoryKeys give the rank its scratch directories.
func (c *client) directoryKeys() []pmix.KVal {
	top := c.server.Files.ScratchDir()
	jobDir := filepath.Join(top, strconv.Itoa(int(c.rank.Job().ID)))
	rankDir := filepath.Join(jobDir, strconv.Itoa(c.rank.Number))
	if top == "" || os.MkdirAll(rankDir, 0o700) != nil {
		return nil
	}
	return []pmix.KVal{
		kval(pmix.KeyTempDir, pmix.String(top)),
		kval(pmix.KeyJobDir, pmix.String(jobDir)),
		kval(pmix.KeyServerCleanup, pmix.Bool(true)),
		c.rankBlob(c.rank.Number, []pmix.KVal{kval(keyRankDir, pmix.String(rankDir))}),
	}
}

// commandKeys are read from the client's process, since Slurm tells a server neither.
func (c *client) commandKeys() (values []pmix.KVal) {
	process := "/proc/" + strconv.Itoa(c.socket.PID)
	if args, err := os.ReadFile(process + "/cmdline"); err == nil {
		line := strings.ReplaceAll(strings.TrimSuffix(string(args), "\x00"), "\x00", " ")
		values = append(values, kval(keyAppArgs, pmix.String(line)))
	}
	if dir, err := os.Readlink(process + "/cwd"); err == nil {
		values = append(values, kval(pmix.KeyWorkDir, pmix.String(dir)))
	}
	return values
}

func (f *Frontend) jobKeys(j *jobmap.Job) []pmix.KVal {
	return slices.Concat([]pmix.KVal{
		kval(pmix.KeyJobSize, count(j.Size)),
		kval(pmix.KeyMaxSize, count(j.Size)),
		kval(pmix.KeyUniverseSize, pmix.Uint32(f.server.Step().Universe)),
		kval(pmix.KeyNumNodes, count(fence.WholeJob(j).NumNodes())),
		kval(pmix.KeyJobID, pmix.String(j.Name)),
		kval(keyRankOffset, rankValue(0)),
		kval(keyUserID, count(os.Geteuid())),
	}, appCountKeys(j), f.localKeys(j))
}

// localKeys describe a job's part on this node.
func (f *Frontend) localKeys(j *jobmap.Job) []pmix.KVal {
	if len(j.Local) == 0 {
		return nil
	}
	return append(peerKeys(j.Local), kval(keyNodeSize, count(f.server.NumRanks())))
}

// rankKeys are the standard keys of any rank, which follow from the rank map and, on this node, its binding.
func (f *Frontend) rankKeys(j *jobmap.Job, rank int) []pmix.KVal {
	localRank, _ := slices.BinarySearch(j.NodeMates(rank), rank)
	nodeRank := localRank
	if local := f.server.Rank(j, rank); j.ID != 0 && local != nil {
		nodeRank = local.NodeRank
	}
	return slices.Concat(f.nodeKeys(j.Ranks.NodeOf(rank)), f.parentKeys(j), appRankKeys(j, rank), f.stateOf(j).bindings.keys[rank], []pmix.KVal{
		kval(pmix.KeyLocalRank, pmix.Uint16(uint16(localRank))),
		kval(pmix.KeyNodeRank, pmix.Uint16(uint16(nodeRank))),
		kval(pmix.KeyGlobalRank, rankValue(rank)),
	})
}

// appCountKeys are a job's keys about its programs.
func appCountKeys(j *jobmap.Job) []pmix.KVal {
	if j.NumApps() == 0 {
		return nil
	}
	return []pmix.KVal{kval(pmix.KeyNumApps, count(j.NumApps()))}
}

// appKeys describe the program that rank runs.
func appKeys(j *jobmap.Job, rank int) []pmix.KVal {
	if j.NumApps() == 0 {
		return nil
	}
	leader, size, _ := j.AppPlace(rank)
	return []pmix.KVal{kval(keyAppSize, count(size)), kval(keyAppLeader, rankValue(leader))}
}

// appRankKeys place a rank among the programs. The number is given even if it is unknown,
// because Open MPI takes a missing one for 0.
func appRankKeys(j *jobmap.Job, rank int) []pmix.KVal {
	values := []pmix.KVal{kval(pmix.KeyAppNumber, count(j.AppNumber(rank)))}
	if j.NumApps() == 0 {
		return values
	}
	_, _, appRank := j.AppPlace(rank)
	return append(values, kval(keyAppRank, rankValue(appRank)))
}
