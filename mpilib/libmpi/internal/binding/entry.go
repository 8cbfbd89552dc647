//go:build cgo

package binding

/*
#cgo CFLAGS: -Wall -Wextra -Werror -Wno-unused-parameter
#include "gompi.h"
*/
import "C"

import (
	"sync/atomic"
	"unsafe"
)

const addressBits = C.GOMPI_ADDRESS_BITS

var (
	front atomic.Pointer[C.struct_gompi_front]
	// spareCalls keeps calls from making work for the collector.
	spareCalls []*Call
)

// gompi_attach takes the ABI from the first front, and returns 0 to any other.
//
//export gompi_attach
func gompi_attach(address C.uintptr_t) C.int {
	f := (*C.struct_gompi_front)(Address(address).pointer())
	if !front.CompareAndSwap(nil, f) {
		return 0
	}
	constants := map[string]int{}
	for c := f.constants; c.name != nil; c = (*C.struct_gompi_constant)(unsafe.Add(unsafe.Pointer(c), unsafe.Sizeof(*c))) {
		constants[C.GoString(c.name)] = int(c.value)
	}
	adopt(binaryInterface{
		constants:     constants,
		handleWidth:   int(f.handle_size),
		statusSize:    int(f.status_size),
		statusPrivate: int(f.status_private),
		fortranKeyval: int(f.fortran_keyval),
	})
	numberHandles(numberingsOf(f))
	openShortcuts(f.shortcuts)
	functions = append(functions, exitFunction)
	return 1
}

func numberingsOf(f *C.struct_gompi_front) (kinds []numbering) {
	for _, handles := range unsafe.Slice(f.handles, C.GOMPI_HANDLE_KINDS) {
		var kind numbering
		for _, h := range handles {
			kind = append(kind, Handle(h))
		}
		kinds = append(kinds, kind)
	}
	return kinds
}

// gompi_dispatch runs one MPI call.
//
//export gompi_dispatch
func gompi_dispatch(address C.uintptr_t) {
	frame := (*C.struct_gompi_call)(Address(address).pointer())
	t := (*thread)(frame.thread)
	if t == nil {
		c := new(Call)
		c.read(frame)
		c.run()
		return
	}
	t.lock(nil)
	if n := len(spareCalls); n > 0 {
		running, spareCalls = spareCalls[n-1], spareCalls[:n-1]
	} else {
		running = new(Call)
	}
	c := running
	c.read(frame)
	c.run()
	c.answer(frame)
	spareCalls = append(spareCalls, c)
	t.unlock()
}

// read makes c the call that a frame describes.
func (c *Call) read(frame *C.struct_gompi_call) {
	c.callState = callState{}
	c.site, c.buffers = callSite(frame.site), c.buffers[:0]
	c.function = c.site.function()
	c.thread = (*thread)(frame.thread)
	c.args = Address(frame.args)
	c.fortran = frame.language != C.GOMPI_C
	c.scattered = frame.language == C.GOMPI_FORTRAN_SCATTERED
}

func (c *Call) answer(frame *C.struct_gompi_call) {
	frame.code = C.int(c.code)
	frame.handler = C.uintptr_t(c.handler)
	frame.handler_comm = C.intptr_t(c.handlerComm)
	frame.handler_code = C.int(c.handlerCode)
}

func announceInit(threadLevel int) {
	f := front.Load()
	f.thread_level = C.int(threadLevel)
	f.main_thread = C.pthread_self()
	atomic.StoreInt32((*int32)(&f.initialized), 1)
}

func announceFinalize() { atomic.StoreInt32((*int32)(&front.Load().finalized), 1) }

// announceUse tells the front what to do when the process exits.
func announceUse() {
	index := 0
	if leavesAtExit() {
		index = len(functions) - 1
	}
	atomic.StoreInt32((*int32)(&front.Load().exit_function), int32(index))
}
