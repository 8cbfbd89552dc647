package pmixsrv

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The name service. The head holds the names, and every job of the step sees all of them.

const (
	lookupRequest = "lookup"
	maxNameBytes  = 256 << 20 // of all published names and values
)

func byteStrings(texts []string) [][]byte {
	out := make([][]byte, len(texts))
	for i, text := range texts {
		out[i] = []byte(text)
	}
	return out
}

func texts(raw [][]byte) []string {
	out := make([]string, len(raw))
	for i, b := range raw {
		out[i] = string(b)
	}
	return out
}

func (r *request) publish() {
	r.Number(pmix.TypeUint32) // the user, which is known
	infos := r.Infos()
	if !r.accepted("%s", keysOf(infos)) {
		return
	}
	var values []pmix.KVal
	for _, info := range infos {
		if !strings.HasPrefix(info.Key, "pmix.") { // those are directives
			values = append(values, kval(info.Key, info.Value))
		}
	}
	persistence, _ := infos.Int(pmix.KeyPersistence)
	r.proc.publishNames(values, persistence == pmix.PersistFirstRead, r.finish)
}

func (r *request) lookup() {
	r.Number(pmix.TypeUint32)
	keys, infos := r.Keys(), r.Infos()
	if !r.accepted("%s", strings.Join(keys, ",")) {
		return
	}
	// The directive is a flag to some callers, and a count, with 0 for all, to others.
	wait := infos.Find(pmix.KeyWait)
	l := &wire.Lookup{Keys: byteStrings(keys), Wait: wait != nil && !isFalse(wait), TimeoutS: uint32(timeoutOf(infos) / time.Second)}
	r.proc.lookupNames(l, func(found []pmix.PData, err error) {
		if err != nil {
			r.finish(err)
		} else {
			r.send(r.ok().PDatas(found))
		}
	})
}

func isFalse(v pmix.Value) bool {
	n, isNumber := v.(pmix.Number)
	return isNumber && n == pmix.Bool(false)
}

func (r *request) unpublish() {
	r.Number(pmix.TypeUint32)
	if keys := r.Keys(); r.accepted("%s", strings.Join(keys, ",")) {
		r.proc.unpublishNames(keys, r.finish)
	}
}

func (p *proc) publishNames(values []pmix.KVal, untilFirstRead bool, done func(error)) {
	body := &wire.Publish{UntilFirstRead: untilFirstRead}
	for _, kv := range values {
		body.Names = append(body.Names, &wire.Name{Owner: p.id(), Key: []byte(kv.Key), Value: stored.NewEncoder().Item(kv).Payload()})
	}
	p.request("publish", &wire.Message{Body: &wire.Message_Publish{Publish: body}}, func(r *wire.Reply) { done(replyError(r)) })
}

func (p *proc) lookupNames(l *wire.Lookup, done func([]pmix.PData, error)) {
	p.request(lookupRequest, &wire.Message{Body: &wire.Message_Lookup{Lookup: l}}, func(r *wire.Reply) {
		var found []pmix.PData
		for _, name := range r.Names {
			owner := p.server.jobs[name.Owner.GetJob()]
			if values := stored.NewDecoder(name.Value).KVals(); owner != nil && len(values) == 1 {
				found = append(found, pmix.PData{Proc: owner.proc(int(name.Owner.GetRank())), Key: values[0].Key, Value: values[0].Value})
			}
		}
		done(found, replyError(r))
	})
}

func (p *proc) unpublishNames(keys []string, done func(error)) {
	body := &wire.Unpublish{Owner: p.id(), Keys: byteStrings(keys)}
	p.request("unpublish", &wire.Message{Body: &wire.Message_Unpublish{Unpublish: body}}, func(r *wire.Reply) { done(replyError(r)) })
}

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
			return refusal(pmix.StatusDuplicateKey, key+" is already published")
		}
		size, given[key] = size+len(name.Value), true
	}
	if n.bytes+size > maxNameBytes {
		return refusal(pmix.StatusOutOfResource, "a step may publish at most 256 MiB")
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
	keys, removed := texts(m.Keys), 0
	for key, name := range n.names {
		if proto.Equal(name.Owner, m.Owner) && (len(keys) == 0 || slices.Contains(keys, key)) {
			n.remove(name.Name)
			removed++
		}
	}
	if removed == 0 && len(keys) > 0 {
		return refusal(pmix.StatusNotFound, "this rank has not published "+keys[0])
	}
	return &wire.Reply{}
}

func (h *Head) lookup(m *wire.Lookup, reply func(*wire.Reply)) {
	n, l := &h.names, &waitingLookup{m, reply}
	if n.try(l) {
		return
	}
	if n.waiting = append(n.waiting, l); m.TimeoutS == 0 {
		return
	}
	after(&h.mu, time.Duration(m.TimeoutS)*time.Second, func() {
		if i := slices.Index(n.waiting, l); i >= 0 {
			n.waiting = slices.Delete(n.waiting, i, i+1)
			reply(refusal(pmix.StatusTimeout, "nothing was published under that name in time"))
		}
	})
}
