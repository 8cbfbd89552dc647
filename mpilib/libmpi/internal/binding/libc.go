//go:build cgo

package binding

// This file has every call into C: the program's callbacks, the kernels and the C library.

/*
#cgo CFLAGS: -D_GNU_SOURCE
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gompi.h"
#include "kernels.h"

typedef intptr_t word;

static int call_back(struct gompi_front *front, word function, word a, word b, word c, word d, word e, word f, word g)
{
	return front->call_back(function, (const word[]){a, b, c, d, e, f, g});
}

// A leak checker would report malloc's memory, since it does not look for pointers in Go's heap.
static word *permanent_cell(void)
{
	static word cells[8];
	static size_t used;
	return used < sizeof cells / sizeof *cells ? &cells[used++] : NULL;
}

// Another thread may hold the stream for ever.
static void flush_stdout(void)
{
	if (ftrylockfile(stdout) == 0) {
		fflush(stdout);
		funlockfile(stdout);
	}
}
*/
import "C"

import "unsafe"

const charIsSigned = C.CHAR_MIN < 0

// callBack is the part of callC that is in C.
func callBack(function Address, args []int) int {
	var a [7]C.word
	for i, arg := range args {
		a[i] = C.word(arg)
	}
	return int(C.call_back(front.Load(), C.word(function), a[0], a[1], a[2], a[3], a[4], a[5], a[6]))
}

// allocate returns zeroed memory of C's, or 0.
func allocate(size int) Address { return Address(C.calloc(1, C.size_t(max(size, 1)))) }

// permanentCell returns one of a few 64-bit integers that are never freed.
func permanentCell() Address { return Address(unsafe.Pointer(C.permanent_cell())) }

func release(memory Address) { C.free(memory.pointer()) }

func stringAt(address Address) string { return C.GoString((*C.char)(address.pointer())) }

func flushOutput() { C.flush_stdout() }

// environment returns the process's variables as they are now. Go has those of its start.
func environment() []string {
	var all []string
	for entry := Address(unsafe.Pointer(C.environ)); entry != 0 && entry.load(8) != 0; entry += 8 {
		all = append(all, stringAt(Address(entry.load(8))))
	}
	return all
}

// findKernel returns the function of kernels.c that has the name, or nil.
func findKernel(name string) func(dst, a, b []byte) {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	index := C.gompi_find_kernel(text)
	if index < 0 {
		return nil
	}
	return func(dst, a, b []byte) {
		C.gompi_run_kernel(index, unsafe.Pointer(&dst[0]), unsafe.Pointer(&a[0]), unsafe.Pointer(&b[0]), C.size_t(len(dst)))
	}
}
