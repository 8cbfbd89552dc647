//go:build linux && cgo

package libfabric

/*
#include <stdlib.h>
#include "libfabric.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unsafe"

	"github.com/gompi-hpc/gompi/internal/goruntime"
)

// MinMessage is a length that every [Endpoint] can send at once. It is also the most that ofi_rxm
// sends in one segment: libfabric 2.6 crashes if a connection ends between the segments of a message.
const MinMessage = 16 << 10

// An Endpoint sends reliable messages to any peer. Its methods must not be called at the same time.
//
// Memory that is given to an operation must neither move nor be freed until that completes, or until Close.
type Endpoint struct {
	Choice Choice
	// Name is what a peer passes to Insert. It must have the same Format.
	Name   []byte
	Format string

	MaxInject  int
	MaxMessage int
	// RMA says that the program's own memory can be registered, read and written.
	RMA bool
	// Descriptor is readable, after TryWait, when Completions has work. It is -1 if there is none.
	Descriptor int
	// NeedsPolls says that some work does not make Descriptor readable.
	NeedsPolls bool

	c             *C.struct_endpoint
	keyMask       uint64
	registrations map[*Registration]struct{}
	contexts      []Context
}

// Open opens an endpoint on the provider that [Choose] gives.
func Open(w Wanted) (*Endpoint, error) {
	e := &Endpoint{registrations: map[*Registration]struct{}{}}
	err := withOffers(w, func(offers []offer) error {
		var chosen offer
		chosen, e.Choice = w.choose(offers)
		return e.open(chosen.info)
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Endpoint) open(info *C.struct_fi_info) error {
	e.c = (*C.struct_endpoint)(C.calloc(1, C.sizeof_struct_endpoint))
	provider := e.Choice.Provider
	var call *C.char
	if err := check(C.open_endpoint(e.c, info, &call)); err != nil {
		e.Close()
		return fmt.Errorf("cannot open libfabric's provider %s on %s: %s: %w; FI_LOG_LEVEL=warn shows more", provider.Name, provider.Domain, C.GoString(call), err)
	}
	e.Name = C.GoBytes(unsafe.Pointer(&e.c.name), C.int(e.c.name_length))
	e.Format = fmt.Sprintf("%s (address format %d, protocol %d.%d)", provider.Name, info.addr_format, info.ep_attr.protocol, info.ep_attr.protocol_version)
	e.MaxInject = int(min(info.tx_attr.inject_size, math.MaxInt32))
	e.MaxMessage = int(min(info.ep_attr.max_msg_size, math.MaxInt32))
	e.RMA = provider.RMA && !library.mayCache
	e.Descriptor = int(e.c.wait_fd)
	// These two retry on timers of their own.
	e.NeedsPolls = e.Descriptor < 0 || provider.Name == "cxi" || strings.HasSuffix(provider.Name, "ofi_rxd")
	e.keyMask = 1<<(8*info.domain_attr.mr_key_size) - 1
	return nil
}

// Close drops the operations in flight and ends every registration. The device then uses no memory.
func (e *Endpoint) Close() {
	// A registration that is bound to the endpoint must go first. Any other may be in use until the endpoint has gone.
	if e.c.mr_mode&C.FI_MR_ENDPOINT != 0 {
		e.cancelOperations()
		e.closeRegistrations()
	}
	C.close_endpoint(e.c)
	e.closeRegistrations()
	C.close_domain(e.c)
	for _, context := range e.contexts {
		C.free(unsafe.Pointer(context.c))
	}
	C.free(unsafe.Pointer(e.c))
	e.c, e.contexts = nil, nil
}

func (e *Endpoint) cancelOperations() {
	for _, context := range e.contexts {
		C.cancel_operation(e.c, context.c)
	}
	for range e.contexts { // each has at most one completion
		C.read_completions(e.c)
	}
}

// An Address stands for a peer.
type Address uint64

// Insert makes a peer's Name known.
func (e *Endpoint) Insert(name []byte) (Address, error) {
	var padded [C.MAX_NAME + 1]byte // the provider is given no length
	copy(padded[:C.MAX_NAME], name)
	var address C.fi_addr_t
	err := check(C.insert_address(e.c, (*C.char)(unsafe.Pointer(&padded)), &address))
	return Address(address), err
}

// A Context identifies an operation, and lends the provider memory for it. It serves one at a time.
type Context struct{ c *C.struct_context }

// NewContext returns a context whose completions have an ID, which is not 0. It lasts until Close.
func (e *Endpoint) NewContext(id uint32) Context {
	context := Context{(*C.struct_context)(C.calloc(1, C.sizeof_struct_context))}
	context.c.id = C.uint32_t(id)
	e.contexts = append(e.contexts, context)
	return context
}

func start(b []byte) C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

// call is for the functions that every message needs, none of which blocks.
func (e *Endpoint) call(function unsafe.Pointer) C.int {
	return C.int(goruntime.RawCallC(function, unsafe.Pointer(e.c)))
}

// Inject sends at most MaxInject bytes, which need no registration and are free again at once. It has no completion.
func (e *Endpoint) Inject(b []byte, to Address) error {
	e.c.message = C.struct_message{memory: start(b), length: C.size_t(len(b)), peer: C.fi_addr_t(to)}
	return check(e.call(C.post_inject))
}

// Send starts to send a message. In this and the next three, r covers b.
func (e *Endpoint) Send(b []byte, r *Registration, to Address, context Context) error {
	e.c.message = C.struct_message{memory: start(b), length: C.size_t(len(b)), descriptor: r.descriptor, peer: C.fi_addr_t(to), context: context.c}
	return check(e.call(C.post_send))
}

// Receive offers b for the next message from anybody.
func (e *Endpoint) Receive(b []byte, r *Registration, context Context) error {
	e.c.message = C.struct_message{memory: start(b), length: C.size_t(len(b)), descriptor: r.descriptor, context: context.c}
	return check(e.call(C.post_receive))
}

// Read starts to fill b from a peer's registered memory.
func (e *Endpoint) Read(b []byte, r *Registration, peer Address, address, key uint64, context Context) error {
	descriptor := r.descriptor
	if e.c.mr_mode&C.FI_MR_LOCAL == 0 {
		descriptor = 0 // a read cannot be cancelled, and would keep Close from ending a bound registration
	}
	return check(C.post_read(e.c, start(b), C.size_t(len(b)), descriptor, C.fi_addr_t(peer), C.uint64_t(address), C.uint64_t(key), context.c))
}

// Write is Read in the other direction. It completes once the peer has the bytes.
func (e *Endpoint) Write(b []byte, r *Registration, peer Address, address, key uint64, context Context) error {
	return check(C.post_write(e.c, start(b), C.size_t(len(b)), r.descriptor, C.fi_addr_t(peer), C.uint64_t(address), C.uint64_t(key), context.c))
}

// A Completion is the end of an operation. It has the layout of C's struct completion.
type Completion struct {
	ID     uint32 // of its context; 0 if an Inject has failed
	code   int32
	Length uint64 // of a message that was received
}

// Completions makes progress, and returns some operations that have ended. The slice lasts until the next call.
func (e *Endpoint) Completions() ([]Completion, error) {
	n := e.call(C.read_completions)
	if n < 0 {
		return nil, check(n)
	}
	return unsafe.Slice((*Completion)(unsafe.Pointer(&e.c.completions)), n), nil
}

// Failure returns why one of the latest completions failed, or nil.
func (e *Endpoint) Failure(c Completion) error {
	if c.code == 0 {
		return nil
	}
	err := Error(c.code)
	if detail := C.GoString(&e.c.detail[0]); detail != "" && detail != err.Error() {
		return fmt.Errorf("%w (%s)", err, detail)
	}
	return err
}

// TryWait reports whether it is safe to sleep on Descriptor.
func (e *Endpoint) TryWait() bool {
	return e.Descriptor < 0 || !errors.Is(check(C.try_wait(e.c)), ErrAgain)
}
