//go:build linux && cgo

package libfabric

// #include "libfabric.h"
import "C"

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
)

// Access is what registered memory may be used for.
type Access uint64

// The uses, which can be combined.
const (
	Messages    Access = C.FI_SEND | C.FI_RECV
	LocalRead   Access = C.FI_READ  // filled by this rank's Read
	LocalWrite  Access = C.FI_WRITE // sent by this rank's Write
	RemoteRead  Access = C.FI_REMOTE_READ
	RemoteWrite Access = C.FI_REMOTE_WRITE
)

// A Registration opens memory to the device.
type Registration struct {
	Address, Key uint64 // what a peer needs to reach the first byte

	endpoint   *Endpoint // nil once closed, or if the provider needed none
	mr         *C.struct_fid_mr
	descriptor C.uintptr_t
}

// Register opens memory, which must neither move nor be freed until the registration is closed.
func (e *Endpoint) Register(memory []byte, access Access) (*Registration, error) {
	if access&(RemoteRead|RemoteWrite|Messages) == 0 && e.c.mr_mode&C.FI_MR_LOCAL == 0 {
		return &Registration{}, nil
	}
	const tries = 8 // for a key that is free
	var made C.struct_registration
	for range tries {
		made = C.register_memory(e.c, start(memory), C.size_t(len(memory)), C.uint64_t(access), C.uint64_t(e.randomKey()))
		if !errors.Is(check(made.error), Error(C.FI_ENOKEY)) {
			break
		}
	}
	if err := check(made.error); err != nil {
		return nil, err
	}
	r := &Registration{Key: uint64(made.key), endpoint: e, mr: made.mr, descriptor: made.descriptor}
	if e.c.mr_mode&C.FI_MR_VIRT_ADDR != 0 {
		r.Address = uint64(start(memory))
	}
	e.registrations[r] = struct{}{}
	return r, nil
}

// randomKey is all that keeps a stranger out of a region, unless the provider makes its own keys.
func (e *Endpoint) randomKey() uint64 {
	var key [8]byte
	_, _ = rand.Read(key[:]) // it cannot fail
	return binary.NativeEndian.Uint64(key[:]) & e.keyMask
}

// Close does nothing the second time, or after the endpoint's.
func (r *Registration) Close() {
	if r.endpoint != nil {
		C.close_registration(r.mr)
		delete(r.endpoint.registrations, r)
		r.endpoint = nil
	}
}

func (e *Endpoint) closeRegistrations() {
	for r := range e.registrations {
		r.Close()
	}
}
