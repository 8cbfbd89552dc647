package core

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A contact is what it takes to reach a process without the launcher's help.
type contact struct {
	Job       string            `json:"job"`
	Rank      int               `json:"rank"`
	Addresses map[string][]byte `json:"addresses"` // by the name of each transport that reaches other jobs
	Secret    []byte            `json:"secret"`    // its job's key
}

// gatherContacts is a collective that returns the contacts of c's ranks.
func (c *Comm) gatherContacts(ctx context.Context) ([]contact, error) {
	s := c.session
	own := contact{Job: s.env.Job, Rank: s.env.Rank, Addresses: map[string][]byte{}, Secret: s.env.Key}
	for name, reach := range s.reach {
		if reach == transport.AnyJob {
			// Without an address, the first message to this rank says that there is none.
			own.Addresses[name], _ = s.addressOf(ctx, s.self(), name)
		}
	}
	text, err := json.Marshal(own)
	if err == nil {
		text, err = allgather(ctx, c, text)
	}
	contacts, texts := make([]contact, c.Size()), json.NewDecoder(bytes.NewReader(text))
	for i := 0; i < len(contacts) && err == nil; i++ {
		err = texts.Decode(&contacts[i])
	}
	return contacts, err
}

// A contactBook holds the processes of other jobs that Accept, Connect and NewIntercomm
// have introduced, until they have ended or no communicator needs them.
type contactBook struct {
	mu   sync.Mutex
	jobs map[string]*jobContacts
}

type jobContacts struct {
	secret    []byte
	addresses map[int]map[string][]byte // by rank, then by transport
}

func (b *contactBook) add(contacts []contact, ownJob string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.jobs == nil {
		b.jobs = map[string]*jobContacts{}
	}
	for _, c := range contacts {
		if c.Job == ownJob {
			continue
		}
		if b.jobs[c.Job] == nil {
			b.jobs[c.Job] = &jobContacts{addresses: map[int]map[string][]byte{}}
		}
		job := b.jobs[c.Job]
		job.secret = c.Secret
		job.addresses[c.Rank] = c.Addresses
	}
}

// remove forgets a process, and with a job's last process its key.
func (b *contactBook) remove(id procid.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	job := b.jobs[id.Job]
	if job == nil {
		return
	}
	delete(job.addresses, id.Rank)
	if len(job.addresses) == 0 {
		delete(b.jobs, id.Job)
	}
}

// addresses returns a process's address for each transport, if the process is in the book.
func (b *contactBook) addresses(id procid.ID) (addresses map[string][]byte, known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if job := b.jobs[id.Job]; job != nil {
		addresses, known = job.addresses[id.Rank]
	}
	return addresses, known
}

// ranksOf returns, in ascending order, a job's ranks that are in the book.
func (b *contactBook) ranksOf(job string) []int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if contacts := b.jobs[job]; contacts != nil {
		return slices.Sorted(maps.Keys(contacts.addresses))
	}
	return nil
}

// secret returns a job's key, or nil if the job is not in the book.
func (b *contactBook) secret(job string) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if contacts := b.jobs[job]; contacts != nil {
		return contacts.secret
	}
	return nil
}
