package pmixfront

import (
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The requests that go on to the head: names and spawn.

func (r *request) publish() {
	r.Number(pmix.TypeUint32) // the user, which is known
	infos := r.Infos()
	if !r.checkAndLog("%s", keysOf(infos)) {
		return
	}
	var values []pmix.KVal
	for _, info := range infos {
		if !strings.HasPrefix(info.Key, "pmix.") { // those are directives
			values = append(values, kval(info.Key, info.Value))
		}
	}
	persistence, _ := infos.Int(pmix.KeyPersistence)
	r.rank.Publish(values, persistence == pmix.PersistFirstRead, r.finish)
}

func (r *request) lookup() {
	r.Number(pmix.TypeUint32)
	keys, infos := r.Keys(), r.Infos()
	if !r.checkAndLog("%s", strings.Join(keys, ",")) {
		return
	}
	// The directive is a flag to some callers, and a count, with 0 for all, to others.
	wait := infos.Find(pmix.KeyWait)
	l := &wire.Lookup{Keys: execargs.Bytes(keys), Wait: wait != nil && !isFalse(wait), TimeoutS: uint32(timeoutOf(infos) / time.Second)}
	r.rank.Lookup(l, func(found []pmix.PData, err error) {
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
	keys := r.Keys()
	if r.checkAndLog("%s", strings.Join(keys, ",")) {
		r.rank.Unpublish(keys, r.finish)
	}
}

func (r *request) spawn() {
	infos, apps := r.Infos(), r.Apps()
	if !r.checkAndLog("of %d programs with %s", len(apps), keysOf(infos)) {
		return
	}
	r.rank.Spawn(apps, infos, nil, func(j *jobmap.Job, err error) {
		switch {
		case err != nil:
			r.finish(err)
		case r.handshake.IsGo():
			r.send(r.ok().Text(j.Name).Infos(pmix.AppSizesInfos(j.AppSizes())))
		default:
			r.send(r.ok().Text(j.Name).KVals(r.describeJob(j)))
		}
	})
}
