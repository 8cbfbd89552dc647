package server

import (
	"bytes"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The name service is the head's. The server only passes requests on.

// Publish makes names visible to every job of the step.
func (r *Rank) Publish(values []pmix.KVal, untilFirstRead bool, done func(error)) {
	body := &wire.Publish{UntilFirstRead: untilFirstRead}
	for _, kv := range values {
		body.Names = append(body.Names, &wire.Name{Owner: r.wireID(), Key: []byte(kv.Key), Value: wire.Values.NewEncoder().Item(kv).Payload()})
	}
	r.askHead("publish", &wire.Message{Body: &wire.Message_Publish{Publish: body}}, func(reply *wire.Reply) { done(reply.Err()) })
}

// Lookup finds published names.
func (r *Rank) Lookup(l *wire.Lookup, done func([]pmix.PData, error)) {
	l.BlocksRank = len(l.Keys) == 1 && bytes.HasSuffix(l.Keys[0], []byte(":connect")) && r.isSerialOpenMPI()
	r.askHead(lookupWait, &wire.Message{Body: &wire.Message_Lookup{Lookup: l}}, func(reply *wire.Reply) {
		var found []pmix.PData
		for _, name := range reply.Names {
			owner := r.server.jobs[name.Owner.GetJob()]
			if values := wire.Values.NewDecoder(name.Value).KVals(); owner != nil && len(values) == 1 {
				found = append(found, pmix.PData{Proc: owner.Proc(int(name.Owner.GetRank())), Key: values[0].Key, Value: values[0].Value})
			}
		}
		done(found, reply.Err())
	})
}

// isSerialOpenMPI reports whether the rank is known to run without MPI_THREAD_MULTIPLE, which Open MPI does not tell its server.
func (r *Rank) isSerialOpenMPI() bool {
	multiple, err := procwatch.ReadFlag(r.caller.Find(r.pid), "libmpi.so", "ompi_mpi_thread_multiple")
	return err == nil && !multiple
}

// Unpublish withdraws some of the rank's names or, given none, all of them.
func (r *Rank) Unpublish(keys []string, done func(error)) {
	body := &wire.Unpublish{Owner: r.wireID(), Keys: execargs.Bytes(keys)}
	r.askHead("unpublish", &wire.Message{Body: &wire.Message_Unpublish{Unpublish: body}}, func(reply *wire.Reply) { done(reply.Err()) })
}
