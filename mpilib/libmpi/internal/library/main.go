//go:build cgo

// Command library is libgompi.so, when built with -buildmode=c-shared. Package binding has all
// its exports, and threads.c sets up the threads of Go's runtime.
package main

// #cgo CFLAGS: -D_GNU_SOURCE -Wall -Wextra -Werror -Wno-unused-parameter
// #cgo LDFLAGS: -ldl
import "C"

import _ "github.com/gompi-hpc/gompi/mpilib/libmpi/internal/binding"

func main() {}
