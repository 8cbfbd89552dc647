package pmixsrv

import (
	"fmt"
	"strconv"

	"github.com/gompi-hpc/gompi/internal/pmi"
	"github.com/gompi-hpc/gompi/internal/pmix"
)

const keyThread = "thrid" //nolint:misspell // PMI-2's name for a thread's id

func (c *pmiSession) handleV2(request pmi.Message) (pmi.Message, error) {
	reply := pmi.New(request.Command + "-response")
	if thread := request.Get(keyThread); thread != "" {
		reply = reply.With(keyThread, thread)
	}
	found := func(value string, ok bool) (pmi.Message, error) {
		if !ok {
			return reply.With("found", "FALSE"), nil
		}
		return reply.With("found", "TRUE").With("value", value), nil
	}
	key, value := request.Get("key"), request.Get("value")

	switch request.Command {
	case "fullinit":
		return c.describeSelf(reply), nil
	case "job-getid":
		return reply.With("jobid", c.job.name), nil
	case "kvs-put":
		return reply, c.put(key, value)
	case "kvs-fence":
		return reply, c.barrier()
	case "kvs-get":
		return found(c.get(request.Get("jobid"), key))
	case "info-getjobattr":
		if key == "universeSize" {
			return found(strconv.Itoa(int(c.server.universe)), true)
		}
		return found(c.get("", key))
	case "info-putnodeattr":
		err := c.charge(key, value)
		if err == nil {
			c.putNode(key, value)
		}
		return reply, err
	case "info-getnodeattr":
		return found(c.getNode(key, request.Get("wait") == "TRUE"))
	case "name-publish":
		return reply, c.publish(request.Get("name"), request.Get("port"))
	case "name-unpublish":
		return reply, c.unpublish(request.Get("name"))
	case "name-lookup":
		port, err := c.lookup(request.Get("name"))
		if err != nil {
			return reply, err
		}
		reply = reply.With("port", port) // clients disagree on the field's name
		return found(port, true)
	case "ring":
		return c.ring(request, reply)
	case "spawn":
		job, err := c.spawn(appsV2(request), pairsOf(request, "ppkey", "ppval"))
		return reply.With("jobid", job), err
	case "abort":
		c.abort(1, request.Get("msg")) // PMI-2 carries no exit code
		return reply, errNoReply
	case "finalize":
		c.leave()
		return reply, nil
	}
	return reply, c.unsupported(request)
}

func (c *pmiSession) describeSelf(reply pmi.Message) pmi.Message {
	reply = reply.WithInt("pmi-version", 2).WithInt("pmi-subversion", 0).
		WithInt("rank", c.rank).WithInt("size", c.job.size).WithInt("appnum", c.appNumber()).
		With("debugged", "FALSE").With("pmiverbose", "FALSE")
	c.server.locked(func() {
		if parent := c.server.jobs[c.job.parent.GetJob()]; c.job.parent != nil && parent != nil {
			reply = reply.With("spawner-jobid", parent.name)
		}
	})
	return reply
}

// ring is Slurm's exchange with both neighbours, done through the store.
func (c *pmiSession) ring(request, reply pmi.Message) (pmi.Message, error) {
	// Two sets of keys alternate, since a fast rank may begin the next exchange while a slow one reads.
	c.rings++
	key := func(side string, rank int) string {
		return fmt.Sprintf("gompi-ring-%d-%s-%d", c.rings%2, side, (rank+c.job.size)%c.job.size)
	}
	for _, side := range [...]string{"ring-left", "ring-right"} {
		if err := c.put(key(side, c.rank), request.Get(side)); err != nil {
			return reply, err
		}
	}
	err := c.barrier()
	left, _ := c.getShared(key("ring-right", c.rank-1))
	right, _ := c.getShared(key("ring-left", c.rank+1))
	return reply.WithInt("ring-count", c.rank).With("ring-left", left).With("ring-right", right), err
}

// appsV2 splits a spawn request at each "subcmd", after which the same field names recur.
func appsV2(request pmi.Message) (apps []pmix.App) {
	var programs []pmi.Message
	for _, f := range request.Fields {
		if f.Key == "subcmd" {
			programs = append(programs, pmi.New(f.Value))
		} else if last := len(programs) - 1; last >= 0 {
			programs[last].Fields = append(programs[last].Fields, f)
		}
	}
	for _, m := range programs {
		count, _ := m.Int("maxprocs")
		apps = append(apps, pmiApp(m.Command, numbered(m, "argv", 0), count, pairsOf(m, "infokey", "infoval")))
	}
	return apps
}
