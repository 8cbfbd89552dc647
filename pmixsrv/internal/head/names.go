package head

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The name service. Every job of the step sees all the names.

const maxNameBytes = 256 << 20 // of all published names and values

type nameService struct {
	names   map[string]published
	bytes   int
	waiting []*waitingLookup // oldest first
}

type published struct {
	*wire.Name
	untilFirstRead bool
}

type waitingLookup struct {
	*wire.Lookup
	reply func(*wire.Reply)
}

func (n *nameService) publish(m *wire.Publish) *wire.Reply {
	size, given := 0, map[string]bool{}
	for _, name := range m.Names {
		key := string(name.Key)
		if _, taken := n.names[key]; taken || given[key] {
			return wire.Refusal(pmix.StatusDuplicateKey, key+" is already published")
		}
		size += len(name.Value)
		given[key] = true
	}
	if n.bytes+size > maxNameBytes {
		return wire.Refusal(pmix.StatusOutOfResource, "a step may publish at most 256 MiB")
	}
	n.bytes += size
	for _, name := range m.Names {
		n.names[string(name.Key)] = published{name, m.UntilFirstRead}
	}
	n.waiting = slices.DeleteFunc(n.waiting, n.try)
	return &wire.Reply{}
}

// try answers a lookup, unless it is to wait for a name that is missing.
func (n *nameService) try(l *waitingLookup) (answered bool) {
	reply := &wire.Reply{}
	for _, key := range l.Keys {
		if name, found := n.names[string(key)]; found {
			reply.Names = append(reply.Names, name.Name)
		} else if l.Wait {
			return false
		}
	}
	for _, name := range reply.Names {
		if n.names[string(name.Key)].untilFirstRead {
			n.remove(name)
		}
	}
	if len(reply.Names) == 0 {
		reply.Status = int32(pmix.StatusNotFound)
	}
	l.reply(reply)
	return true
}

func (n *nameService) remove(name *wire.Name) {
	n.bytes -= len(name.Value)
	delete(n.names, string(name.Key))
}

func (n *nameService) unpublish(m *wire.Unpublish) *wire.Reply {
	keys, removed := execargs.Strings(m.Keys), 0
	for key, name := range n.names {
		if proto.Equal(name.Owner, m.Owner) && (len(keys) == 0 || slices.Contains(keys, key)) {
			n.remove(name.Name)
			removed++
		}
	}
	if removed == 0 && len(keys) > 0 {
		return wire.Refusal(pmix.StatusNotFound, "this rank has not published "+keys[0])
	}
	return &wire.Reply{}
}

func (h *Head) lookup(m *wire.Lookup, reply func(*wire.Reply)) {
	n, l := &h.names, &waitingLookup{m, reply}
	if n.try(l) {
		return
	}
	n.waiting = append(n.waiting, l)
	h.watchPort(l)
	if m.TimeoutS == 0 {
		return
	}
	h.mu.After(time.Duration(m.TimeoutS)*time.Second, func() {
		n.refuse(l, wire.Refusal(pmix.StatusTimeout, "nothing was published under that name in time"))
	})
}

// refuse answers a lookup, if it is still waiting.
func (n *nameService) refuse(l *waitingLookup, refusal *wire.Reply) {
	if i := slices.Index(n.waiting, l); i >= 0 {
		n.waiting = slices.Delete(n.waiting, i, i+1)
		l.reply(refusal)
	}
}
