package mpi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// contactTransport is the only transport between jobs.
const contactTransport = "tcp"

// A contact is what it takes to reach a process without the launcher's help.
type contact struct {
	Job     string `json:"job"`
	Rank    int    `json:"rank"`
	Address []byte `json:"address"` // empty if the process has no such transport
	Secret  []byte `json:"secret"`  // its job's key
}

// gatherContacts is a collective that returns the contacts of c's ranks.
func (c *Comm) gatherContacts(ctx context.Context) ([]contact, error) {
	env := c.s.env
	// Without an address, the first message to this rank says that there is none.
	address, _ := c.s.addressOf(ctx, transport.Identity{Job: env.Job, Rank: env.Rank}, contactTransport)
	text, err := json.Marshal(contact{env.Job, env.Rank, address, env.Key})
	if err == nil {
		text, err = AppendAllgather(ctx, c, nil, text)
	}
	contacts, texts := make([]contact, c.Size()), json.NewDecoder(bytes.NewReader(text))
	for i := 0; i < len(contacts) && err == nil; i++ {
		err = texts.Decode(&contacts[i])
	}
	return contacts, err
}

// A contactBook holds the processes of other jobs that Accept and Connect have introduced.
type contactBook struct {
	mu        sync.Mutex
	addresses map[transport.Identity][]byte
	secrets   map[string][]byte // by job
}

func (b *contactBook) add(contacts []contact, ownJob string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.addresses == nil {
		b.addresses, b.secrets = map[transport.Identity][]byte{}, map[string][]byte{}
	}
	for _, c := range contacts {
		if c.Job != ownJob {
			b.addresses[transport.Identity{Job: c.Job, Rank: c.Rank}], b.secrets[c.Job] = c.Address, c.Secret
		}
	}
}

// address returns a process's address for the named transport, if the process is in the book.
func (b *contactBook) address(id transport.Identity, name string) (address []byte, known bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if address, known = b.addresses[id]; known && (name != contactTransport || len(address) == 0) {
		return nil, true, fmt.Errorf("%s is %w by that rank", name, engine.ErrNoAddress)
	}
	return address, known, nil
}

// secret returns a job's key, or nil if the job is not in the book.
func (b *contactBook) secret(job string) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.secrets[job]
}
