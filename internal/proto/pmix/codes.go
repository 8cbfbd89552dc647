package pmix

import "strconv"

// Command opens a request.
type Command uint8

// The commands.
const (
	CmdJobInfo          Command = 0
	CmdAbort            Command = 1
	CmdCommit           Command = 2
	CmdFence            Command = 3
	CmdGet              Command = 4
	CmdFinalize         Command = 5
	CmdPublish          Command = 6
	CmdLookup           Command = 7
	CmdUnpublish        Command = 8
	CmdSpawn            Command = 9
	CmdConnect          Command = 10
	CmdDisconnect       Command = 11
	CmdNotify           Command = 12
	CmdRegisterEvents   Command = 13
	CmdDeregisterEvents Command = 14
	CmdQuery            Command = 15
	CmdLog              Command = 16
	CmdJobControl       Command = 18
	CmdGroupConstruct   Command = 24
	CmdGroupDestruct    Command = 28
	CmdRefreshCache     Command = 33
	CmdResolvePeers     Command = 37
	CmdResolveNodes     Command = 38
)

var commandNames = [...]string{
	CmdJobInfo: "job info", CmdAbort: "abort", CmdCommit: "commit", CmdFence: "fence",
	CmdGet: "get", CmdFinalize: "finalize", CmdPublish: "publish", CmdLookup: "lookup",
	CmdUnpublish: "unpublish", CmdSpawn: "spawn", CmdConnect: "connect",
	CmdDisconnect: "disconnect", CmdNotify: "notify", CmdRegisterEvents: "register events",
	CmdDeregisterEvents: "deregister events", CmdQuery: "query", CmdLog: "log",
	CmdJobControl: "job control", CmdGroupConstruct: "group construct",
	CmdGroupDestruct: "group destruct", CmdRefreshCache: "refresh cache",
	CmdResolvePeers: "resolve peers", CmdResolveNodes: "resolve nodes",
}

func (c Command) String() string {
	if int(c) < len(commandNames) && commandNames[c] != "" {
		return commandNames[c]
	}
	return "command " + strconv.Itoa(int(c))
}

// Status is the outcome of a request, or the code of an event. Any but
// StatusOK serves as an error.
type Status int32

// The statuses.
const (
	StatusOK             Status = 0
	StatusError          Status = -1
	StatusProcAborted    Status = -7
	StatusExists         Status = -11
	StatusBadCredential  Status = -12
	StatusUnpackFailure  Status = -20
	StatusNoPermission   Status = -23
	StatusTimeout        Status = -24
	StatusUnreachable    Status = -25
	StatusBadParameter   Status = -27
	StatusOutOfResource  Status = -29
	StatusNotFound       Status = -46
	StatusUnsupported    Status = -47
	StatusPartialSuccess Status = -52
	StatusDuplicateKey   Status = -53
	StatusLostConnection Status = -61
	StatusFailedToLaunch Status = -181
	StatusExitNoFinalize Status = -200
)

func (s Status) Error() string {
	text := "status"
	for _, known := range statusTexts {
		if known.status == s {
			text = known.text
		}
	}
	return text + " (PMIx " + strconv.Itoa(int(s)) + ")"
}

var statusTexts = [...]struct {
	status Status
	text   string
}{
	{StatusOK, "success"}, {StatusError, "error"}, {StatusProcAborted, "a process aborted"},
	{StatusExists, "already exists"}, {StatusBadCredential, "bad credential"},
	{StatusUnpackFailure, "cannot unpack"}, {StatusNoPermission, "not permitted"},
	{StatusTimeout, "timed out"}, {StatusUnreachable, "unreachable"},
	{StatusBadParameter, "bad parameter"}, {StatusOutOfResource, "out of resources"},
	{StatusNotFound, "not found"}, {StatusUnsupported, "not supported"},
	{StatusPartialSuccess, "partial success"}, {StatusDuplicateKey, "duplicate key"},
	{StatusLostConnection, "connection lost"}, {StatusFailedToLaunch, "failed to launch"},
	{StatusExitNoFinalize, "a process exited without finalizing"},
}

// Scope says which peers may read a committed value.
type Scope uint8

// The scopes.
const (
	ScopeLocal  Scope = 1
	ScopeRemote Scope = 2
	ScopeGlobal Scope = 3
)

// Range says how far a published name or an event reaches.
type Range uint8

// The ranges.
const (
	RangeHost    Range = 1 // the launcher itself
	RangeNode    Range = 2
	RangeJob     Range = 3
	RangeSession Range = 4
	RangeGlobal  Range = 5
	RangeCustom  Range = 6
)

// PersistFirstRead, as KeyPersistence, removes a name when it is looked up.
const PersistFirstRead = 1
