package client

import (
	"bytes"
	"sync"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
)

// values holds what this rank has staged and what it has fetched.
type values struct {
	mu      sync.Mutex
	staged  []pmix.KVal
	fetched map[procid.ID][]pmix.KVal
}

func (v *values) Put(key string, value []byte) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.staged = append(v.staged, pmix.KVal{Key: key, Value: pmix.Bytes(bytes.Clone(value))})
}

func (v *values) takeStaged() []pmix.KVal {
	v.mu.Lock()
	defer v.mu.Unlock()
	staged := v.staged
	v.staged = nil
	return staged
}

func (v *values) remember(p procid.ID, kvals []pmix.KVal) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.fetched == nil {
		v.fetched = map[procid.ID][]pmix.KVal{}
	}
	v.fetched[p] = kvals
}

// cached prefers the last value put under a key.
func (v *values) cached(p procid.ID, key string) (value []byte, found bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, kv := range v.fetched[p] {
		if kv.Key == key {
			value, found = kv.Value.(pmix.Bytes)
		}
	}
	return value, found
}
