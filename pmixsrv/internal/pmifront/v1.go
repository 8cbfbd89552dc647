package pmifront

import (
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/proto/pmi"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The sizes that clients are told to keep to. MPICH sizes its buffers by them.
const (
	maxName  = 256
	maxKey   = 64
	maxValue = 1024
	// lineOverhead leaves room for the rest of a reply, as clients limit whole lines to maxValue too.
	lineOverhead = 64

	maxPrograms = 1024 // in one spawn
)

func (c *session) handleV1(request pmi.Message) (pmi.Message, error) {
	switch {
	case request.Command == "init":
		return c.init(request)
	case request.Command == "initack" && c.byPort:
		return pmi.Message{}, c.introduce()
	case request.Command == "abort":
		code, given := request.Int("exitcode")
		if !given {
			code = 1
		}
		c.abortJob(code, "") // MPICH has printed its own text
		return pmi.Message{}, errNoReply
	case c.version == 0 || c.fromRefused():
		return pmi.New("refused"), pmix.StatusNoPermission
	}

	switch request.Command {
	case "get_maxes":
		return pmi.New("maxes").WithInt("kvsname_max", maxName).WithInt("keylen_max", maxKey).WithInt("vallen_max", maxValue), nil
	case "get_appnum":
		return pmi.New("appnum").WithInt("appnum", c.rank.Job().AppNumber(c.rank.Number)), nil
	case "get_my_kvsname":
		return pmi.New("my_kvsname").With("kvsname", c.storeName()), nil
	case "get_universe_size":
		return pmi.New("universe_size").WithInt("size", int(c.server.Step().Universe)), nil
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
		return c.spawnV1(request)
	case "finalize":
		c.leave()
		return pmi.New("finalize_ack"), nil
	}
	return pmi.New("unsupported"), unsupported(request)
}

// spawnV1 gets one request for each program, and answers the last.
func (c *session) spawnV1(request pmi.Message) (pmi.Message, error) {
	reply := pmi.New("spawn_result")
	count, _ := request.Int("nprocs")
	if len(c.apps) == 0 { // some clients repeat these for each program
		c.preput = pairsOf(request, "preput_key_", "preput_val_")
	}
	if len(c.apps) <= maxPrograms {
		c.apps = append(c.apps, newApp(request.Get("execname"), numbered(request, "arg", 1), count, pairsOf(request, "info_key_", "info_val_")))
	}
	total, _ := request.Int("totspawns")
	if sent, _ := request.Int("spawnssofar"); sent < total {
		return reply, errNoReply
	}
	apps := c.apps
	c.apps = nil
	if len(apps) > maxPrograms {
		return reply, wire.Refuse(pmix.StatusOutOfResource, "one spawn may have at most %d programs", maxPrograms)
	}
	job, err := c.spawn(apps, c.preput)
	if err != nil {
		return reply, err
	}
	return withErrorCodes(reply, apps, job.AppSizes()), nil
}

// withErrorCodes marks the ranks that the info key soft has left out, if there are any and a reply has room for them.
func withErrorCodes(reply pmi.Message, apps []pmix.App, started []int) pmi.Message {
	const errSpawn = "42" // MPICH's MPI_ERR_SPAWN
	var codes []string
	for i, app := range apps {
		codes = append(codes, slices.Repeat([]string{"0"}, started[i])...)
		codes = append(codes, slices.Repeat([]string{errSpawn}, int(app.Count)-started[i])...)
	}
	text := strings.Join(codes, ",")
	if !slices.Contains(codes, errSpawn) || len(text) > maxValue-lineOverhead {
		return reply
	}
	return reply.With("errcodes", text)
}
