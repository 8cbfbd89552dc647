package pmix

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// Target is the server that a rank's environment points to.
type Target struct {
	Address netip.AddrPort
	Proc    Proc
	Format  Format
}

// FindTarget reads the variables that a server sets. It takes the newest
// dialect on offer, as libpmix does: a libpmix server keeps one for each job.
func FindTarget(getenv func(string) string) (Target, error) {
	namespace := getenv(EnvNamespace)
	if namespace == "" || len(namespace) > MaxNamespace {
		return Target{}, fmt.Errorf("%s must hold 1 to %d bytes", EnvNamespace, MaxNamespace)
	}
	rank, err := strconv.ParseUint(getenv(EnvRank), 10, 31)
	if err != nil {
		return Target{}, fmt.Errorf("%s is %q, not a rank", EnvRank, getenv(EnvRank))
	}
	t := Target{Proc: Proc{namespace, Rank(rank)}}
	t.Format.Described = getenv(EnvBufferType) == "PMIX_BFROP_BUFFER_FULLY_DESC"
	for _, dialect := range [...]Dialect{V41, V4, V3} {
		t.Format.Dialect = dialect
		name := EnvURIPrefix + string(t.Format.Dialect[1:])
		uri := getenv(name)
		if uri == "" {
			continue
		}
		_, location, _ := strings.Cut(uri, ";")
		scheme, address, _ := strings.Cut(location, "://")
		t.Address, err = netip.ParseAddrPort(address)
		if err != nil || scheme != "tcp4" && scheme != "tcp6" {
			return Target{}, fmt.Errorf("%s is %q, not NAME;tcp4://ADDRESS:PORT", name, uri)
		}
		return t, nil
	}
	return Target{}, fmt.Errorf("%s is set, but no %s41, 4 or 3 is; gompi needs a server of PMIx 3 or later", EnvNamespace, EnvURIPrefix)
}

// claimedVersion is the libpmix release whose requests the client imitates.
func (t Target) claimedVersion() string {
	if t.Format.Dialect == V3 {
		return "3.2.3" + goSuffix
	}
	return "4.2.2" + goSuffix
}
