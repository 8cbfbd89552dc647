package pmixsrv

import (
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The methods here are for a service that handles one request at a time, as PMI's does.
// They take the server's mutex themselves, and block.

const (
	pmiBarrier  = "barrier"
	nodeRequest = "get of a node attribute"
)

// await starts an operation under the mutex and waits for its outcome.
func (p *proc) await(start func(done func(error))) error {
	outcome := make(chan error, 1)
	p.server.locked(func() { start(func(err error) { outcome <- err }) })
	select {
	case err := <-outcome:
		return err
	case <-p.exitSeen:
		return errJobEnding
	case <-p.server.ctx.Done():
		return errJobEnding
	}
}

// attach is init. Once it has succeeded, the fields that describe p.job are set and never change.
func (p *proc) attach(protocol string) error {
	<-p.server.joined
	library := pmiLibrary(protocol, p.mappedFiles())
	return p.await(func(done func(error)) {
		err := p.begin(library.Description)
		if err == nil {
			p.declare(library)
		}
		if !p.server.ending { // or else the rank is about to be killed, and should add no noise
			done(err)
		}
	})
}

func (p *proc) putShared(key, value string) {
	p.server.locked(func() {
		p.job.pairs[key] = value
		p.unshared = append(p.unshared, &wire.Pair{Key: []byte(key), Value: []byte(value)})
	})
}

func (p *proc) getShared(key string) (value string, found bool) {
	p.server.locked(func() { value, found = p.job.pairs[key] })
	return value, found
}

// barrier is a fence over the rank's job that spreads all that putShared has been given.
func (p *proc) barrier() error {
	return p.await(func(done func(error)) {
		p.enter(collective{kind: pmiBarrier, members: wholeJob(p.job), done: func(_ uint64, err error) { done(err) }})
	})
}

// putNode stores a value for the job's ranks on this node.
func (p *proc) putNode(key, value string) {
	p.server.locked(func() {
		p.job.nodePairs[key] = value
		readers := p.job.nodeReaders[key]
		delete(p.job.nodeReaders, key)
		for _, read := range readers {
			read()
		}
	})
}

func (p *proc) getNode(key string, wait bool) (string, bool) {
	found := make(chan string, 1)
	err := p.await(func(done func(error)) {
		read := func() {
			found <- p.job.nodePairs[key]
			done(nil)
		}
		if _, present := p.job.nodePairs[key]; present {
			read()
		} else if wait {
			answered := p.waitIn(nodeRequest)
			p.job.nodeReaders[key] = append(p.job.nodeReaders[key], answered, read)
		} else {
			done(pmix.StatusNotFound)
		}
	})
	if err != nil {
		return "", false
	}
	return <-found, true
}

func (p *proc) publish(name, value string) error {
	return p.await(func(done func(error)) {
		p.publishNames([]pmix.KVal{{Key: name, Value: pmix.String(value)}}, false, done)
	})
}

func (p *proc) lookup(name string) (string, error) {
	value := make(chan string, 1)
	err := p.await(func(done func(error)) {
		p.lookupNames(&wire.Lookup{Keys: byteStrings([]string{name})}, func(found []pmix.PData, err error) {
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

func (p *proc) unpublish(name string) error {
	return p.await(func(done func(error)) { p.unpublishNames([]string{name}, done) })
}

// spawn starts a job whose PMI store begins with pairs, and returns its name.
func (p *proc) spawn(apps []pmix.App, pairs map[string]string) (string, error) {
	name := make(chan string, 1)
	err := p.await(func(done func(error)) {
		p.spawnJob(apps, nil, pairs, func(j *job, err error) {
			if err == nil {
				name <- j.name
			}
			done(err)
		})
	})
	if err != nil {
		return "", err
	}
	return <-name, nil
}

func (p *proc) abort(code int, message string) {
	p.server.locked(func() { p.raiseAbort(code, message) })
}

func (p *proc) finalize() {
	_ = p.await(func(done func(error)) { p.finish(func() { done(nil) }) })
}
