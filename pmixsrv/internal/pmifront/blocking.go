package pmifront

import (
	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The server answers through callbacks, and PMI one request at a time.
// The methods here take the server's mutex themselves, and block.

// await starts an operation under the mutex and waits for its outcome.
func (c *session) await(start func(done func(error))) error {
	outcome := make(chan error, 1)
	c.server.Do(func() { start(func(err error) { outcome <- err }) })
	select {
	case err := <-outcome:
		return err
	case <-c.rank.Exited():
		return server.ErrJobEnding
	case <-c.server.Context().Done():
		return server.ErrJobEnding
	}
}

// startRun is init, by the process pid. Once it has succeeded, the rank's job is defined and never changes.
func (c *session) startRun(protocol string, pid int) error {
	<-c.server.Joined()
	library := mappedLibrary(protocol, procwatch.MappedFiles(pid))
	return c.await(func(done func(error)) {
		err := c.rank.Init(library.Description, nil, procwatch.Caller{PID: pid}, false)
		if err == nil {
			c.rank.Declare(library)
			c.run = c.rank.Run()
		}
		if !c.server.Failed() { // or else the rank is about to be killed, and should add no noise
			done(err)
		}
	})
}

func (c *session) putShared(key, value string) { c.server.Do(func() { c.rank.PutPair(key, value) }) }

func (c *session) barrier() error { return c.await(c.rank.Barrier) }

func (c *session) getShared(key string) (value string, found bool) {
	c.server.Do(func() { value, found = c.rank.Pair(key) })
	return value, found
}

// putNode stores a value for this run of the job's ranks on this node.
func (c *session) putNode(key, value string) {
	name := attributeName{c.run, key}
	c.server.Do(func() {
		c.job.attributes[name] = value
		readers := c.job.readers[name]
		delete(c.job.readers, name)
		for _, read := range readers {
			read()
		}
	})
}

func (c *session) getNode(key string, wait bool) (string, bool) {
	name := attributeName{c.run, key}
	found := make(chan string, 1)
	err := c.await(func(done func(error)) {
		read := func() {
			found <- c.job.attributes[name]
			done(nil)
		}
		if _, present := c.job.attributes[name]; present {
			read()
		} else if wait {
			answered := c.rank.WaitIn(server.NodeAttributeWait)
			c.job.readers[name] = append(c.job.readers[name], answered, read)
		} else {
			done(pmix.StatusNotFound)
		}
	})
	if err != nil {
		return "", false
	}
	return <-found, true
}

func (c *session) publish(name, value string) error {
	return c.await(func(done func(error)) {
		c.rank.Publish([]pmix.KVal{{Key: name, Value: pmix.String(value)}}, false, done)
	})
}

func (c *session) lookup(name string) (string, error) {
	value := make(chan string, 1)
	err := c.await(func(done func(error)) {
		c.rank.Lookup(&wire.Lookup{Keys: execargs.Bytes([]string{name})}, func(found []pmix.PData, err error) {
			var text string
			if len(found) > 0 {
				text, _ = pmix.AsString(found[0].Value)
			}
			value <- text
			done(err)
		})
	})
	if err != nil {
		return "", err
	}
	return <-value, nil
}

func (c *session) unpublish(name string) error {
	return c.await(func(done func(error)) { c.rank.Unpublish([]string{name}, done) })
}

// spawn starts a job whose PMI store begins with pairs.
func (c *session) spawn(apps []pmix.App, pairs map[string]string) (*jobmap.Job, error) {
	job := make(chan *jobmap.Job, 1)
	err := c.await(func(done func(error)) {
		c.rank.Spawn(apps, nil, pairs, func(j *jobmap.Job, err error) {
			job <- j
			done(err)
		})
	})
	if err != nil {
		return nil, err
	}
	return <-job, nil
}

func (c *session) finalize() {
	_ = c.await(func(done func(error)) { c.rank.Finalize(func() { done(nil) }) })
}
