package pmix

// Variables that a server sets for its clients.
const (
	EnvNamespace  = "PMIX_NAMESPACE"
	EnvRank       = "PMIX_RANK"
	EnvURIPrefix  = "PMIX_SERVER_URI" // followed by a dialect's digits
	EnvBufferType = "PMIX_BFROP_BUFFER_TYPE"
	EnvVersion    = "PMIX_VERSION"
	EnvHostname   = "PMIX_HOSTNAME"
)

// Standard keys of the job info.
const (
	KeyJobSize       = "pmix.job.size"
	KeyMaxSize       = "pmix.max.size"
	KeyUniverseSize  = "pmix.univ.size"
	KeyLocalSize     = "pmix.local.size"
	KeyNumNodes      = "pmix.num.nodes"
	KeyNumApps       = "pmix.job.napps"
	KeyJobID         = "pmix.jobid"
	KeyLocalPeers    = "pmix.lpeers"
	KeyLocalRank     = "pmix.lrank"
	KeyNodeRank      = "pmix.nrank"
	KeyGlobalRank    = "pmix.grank"
	KeyAppNumber     = "pmix.appnum"
	KeyNodeID        = "pmix.nodeid"
	KeyHostname      = "pmix.hname"
	KeyProcBlob      = "pmix.pblob"
	KeyNodeArray     = "pmix.node.arr"
	KeyJobArray      = "pmix.job.arr"
	KeySessionArray  = "pmix.ssn.arr"
	KeyTempDir       = "pmix.tmpdir"
	KeyJobDir        = "pmix.nsdir"
	KeyServerCleanup = "pmix.tdir.rmclean"
	KeyParent        = "pmix.parent"
	KeySpawned       = "pmix.spawned"
)

// Standard keys of requests and events.
const (
	KeyCollect     = "pmix.collect"
	KeyImmediate   = "pmix.immediate"
	KeyRefresh     = "pmix.get.refresh"
	KeyTimeout     = "pmix.timeout"
	KeyWait        = "pmix.wait"
	KeyPersistence = "pmix.persist"
	KeyHost        = "pmix.host"
	KeyWorkDir     = "pmix.wdir"
	KeyCleanupFile = "pmix.reg.cleanup"
	KeyCleanupDir  = "pmix.reg.cleanupdir"
)
