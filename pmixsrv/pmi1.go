package pmixsrv

import (
	"github.com/gompi-hpc/gompi/internal/pmi"
	"github.com/gompi-hpc/gompi/internal/pmix"
)

// The sizes that clients are told to keep to. MPICH sizes its buffers by them.
const (
	pmiNameMax  = 256
	pmiKeyMax   = 64
	pmiValueMax = 1024

	maxPMIPrograms = 1024 // in one spawn
)

func (c *pmiSession) handleV1(request pmi.Message) (pmi.Message, error) {
	// A child process that inherited the socket aborts when its init is refused. That is no fault of the rank.
	foreign := c.intruder || c.version == 0
	c.intruder = false
	switch {
	case request.Command == "init":
		return c.init(request)
	case request.Command == "abort":
		if code, given := request.Int("exitcode"); !foreign {
			if !given {
				code = 1
			}
			c.abort(code, "") // MPICH has printed its own text
		}
		return pmi.Message{}, errNoReply
	case c.version == 0:
		return pmi.New("refused"), pmix.StatusNoPermission
	}

	switch request.Command {
	case "get_maxes":
		return pmi.New("maxes").WithInt("kvsname_max", pmiNameMax).WithInt("keylen_max", pmiKeyMax).WithInt("vallen_max", pmiValueMax), nil
	case "get_appnum":
		return pmi.New("appnum").WithInt("appnum", c.appNumber()), nil
	case "get_my_kvsname":
		return pmi.New("my_kvsname").With("kvsname", c.job.name), nil
	case "get_universe_size":
		return pmi.New("universe_size").WithInt("size", int(c.server.universe)), nil
	case "put":
		return pmi.New("put_result"), c.put(request.Get("key"), request.Get("value"))
	case "get":
		if value, found := c.get(request.Get("kvsname"), request.Get("key")); found {
			return pmi.New("get_result").With("value", value), nil
		}
		return pmi.New("get_result"), pmix.StatusNotFound
	case "barrier_in":
		return pmi.New("barrier_out"), c.barrier()
	case "publish_name":
		return pmi.New("publish_result"), c.publish(request.Get("service"), request.Get("port"))
	case "unpublish_name":
		return pmi.New("unpublish_result"), c.unpublish(request.Get("service"))
	case "lookup_name":
		port, err := c.lookup(request.Get("service"))
		if err != nil {
			return pmi.New("lookup_result"), err
		}
		return pmi.New("lookup_result").With("port", port), nil
	case "spawn":
		return pmi.New("spawn_result"), c.spawnV1(request)
	case "finalize":
		c.leave()
		return pmi.New("finalize_ack"), nil
	}
	return pmi.New("unsupported"), c.unsupported(request)
}

// spawnV1 gets one request for each program, and answers the last.
func (c *pmiSession) spawnV1(request pmi.Message) error {
	count, _ := request.Int("nprocs")
	if len(c.apps) == 0 { // some clients repeat these for each program
		c.preput = pairsOf(request, "preput_key_", "preput_val_")
	}
	if len(c.apps) <= maxPMIPrograms {
		c.apps = append(c.apps, pmiApp(request.Get("execname"), numbered(request, "arg", 1), count, pairsOf(request, "info_key_", "info_val_")))
	}
	total, _ := request.Int("totspawns")
	if sent, _ := request.Int("spawnssofar"); sent < total {
		return errNoReply
	}
	apps := c.apps
	c.apps = nil
	if len(apps) > maxPMIPrograms {
		c.logf(trouble, "asked to spawn more than the limit of %d programs", maxPMIPrograms)
		return pmix.StatusOutOfResource
	}
	_, err := c.spawn(apps, c.preput)
	return err
}
