package pmixfront

import (
	"maps"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// A member may bring information to a group's construction, which the others then get with the
// group's context id as a qualifier. Open MPI 6 passes its own number for the new communicator so.
// It destructs the group at once and asks at the first message, so the information outlives the group.
const (
	keyGroupInfo      = "pmix.grp.info"
	keyGroupContext   = "pmix.grp.ctxid"
	keyQualifiedValue = "pmix.qual.val"
	flagQualifier     = 8
)

// memberInfo holds what the members of one group brought, still encoded, by memberKey.
type memberInfo map[string]string

func memberKey(member pmix.Proc) []byte { return wire.Values.NewEncoder().Item(member).Payload() }

// groupInfoPairs takes a member's information from its request, for the fence to spread.
func groupInfoPairs(member pmix.Proc, infos pmix.Infos) wire.Pairs {
	var brought []pmix.Info
	for _, info := range infos {
		if info.Key == keyGroupInfo {
			brought = append(brought, pmix.ItemsOf[pmix.Info](info.Value)...)
		}
	}
	if len(brought) == 0 {
		return nil
	}
	return wire.Pairs{}.Add(memberKey(member), wire.Values.NewEncoder().Infos(brought).Payload())
}

func (g *groups) keepInfo(context uint64, pairs wire.Pairs) {
	if len(pairs) == 0 || g.info[context] != nil {
		return
	}
	g.info[context] = maps.Collect(pairs.All())
}

// qualifiedValue gives what a member brought under key, or nil if the get is for no such thing.
func (g *groups) qualifiedValue(member pmix.Proc, key string, qualifiers pmix.Infos) []pmix.KVal {
	context, qualified := qualifiers.Int(keyGroupContext)
	if !qualified {
		return nil
	}
	encoded := g.info[uint64(context)][string(memberKey(member))]
	value := wire.Values.NewDecoder([]byte(encoded)).Infos().Find(key)
	if value == nil {
		return nil
	}
	return []pmix.KVal{kval(keyQualifiedValue, pmix.ArrayOf([]pmix.Info{
		{Key: key, Value: value},
		{Key: keyGroupContext, Flags: flagQualifier, Value: qualifiers.Find(keyGroupContext)},
	}))}
}
