package pmifront

import (
	"fmt"
	"strconv"

	"github.com/gompi-hpc/gompi/internal/proto/pmi"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
)

const keyThread = "thrid" //nolint:misspell // PMI-2's name for a thread's id

func (c *session) handleV2(request pmi.Message) (pmi.Message, error) {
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
		return reply.With("jobid", c.storeName()), nil
	case "kvs-put":
		return reply, c.put(key, value)
	case "kvs-fence":
		return reply, c.barrier()
	case "kvs-get":
		return found(c.get(request.Get("jobid"), key))
	case "info-getjobattr":
		if key == "universeSize" {
			return found(strconv.Itoa(int(c.server.Step().Universe)), true)
		}
		return found(c.get("", key))
	case "info-putnodeattr":
		err := c.countPut(key, value)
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
		if err != nil {
			return reply, err
		}
		return reply.With("jobid", job.Name), nil
	case "abort":
		c.abortJob(1, request.Get("msg")) // PMI-2 carries no exit code
		return reply, errNoReply
	case "finalize":
		c.leave()
		return reply, nil
	}
	return reply, unsupported(request)
}

func (c *session) describeSelf(reply pmi.Message) pmi.Message {
	reply = reply.WithInt("pmi-version", 2).WithInt("pmi-subversion", 0).
		WithInt("rank", c.rank.Number).WithInt("size", c.rank.Job().Size).WithInt("appnum", c.rank.Job().AppNumber(c.rank.Number)).
		With("debugged", "FALSE").With("pmiverbose", "FALSE")
	c.server.Do(func() {
		if parent, spawned := c.server.ParentOf(c.rank.Job()); spawned {
			reply = reply.With("spawner-jobid", parent.Namespace)
		}
	})
	return reply
}

// ring is Slurm's exchange with both neighbours, done through the store.
func (c *session) ring(request, reply pmi.Message) (pmi.Message, error) {
	// Two sets of keys alternate, since a fast rank may begin the next exchange while a slow one reads.
	c.rings++
	key := func(side string, rank int) string {
		return fmt.Sprintf("gompi-ring-%d-%s-%d", c.rings%2, side, (rank+c.rank.Job().Size)%c.rank.Job().Size)
	}
	for _, side := range [...]string{"ring-left", "ring-right"} {
		if err := c.put(key(side, c.rank.Number), request.Get(side)); err != nil {
			return reply, err
		}
	}
	err := c.barrier()
	left, _ := c.getShared(key("ring-right", c.rank.Number-1))
	right, _ := c.getShared(key("ring-left", c.rank.Number+1))
	return reply.WithInt("ring-count", c.rank.Number).With("ring-left", left).With("ring-right", right), err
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
		apps = append(apps, newApp(m.Command, numbered(m, "argv", 0), count, pairsOf(m, "infokey", "infoval")))
	}
	return apps
}
