//go:build !cgo

package main

import "github.com/gompi-hpc/gompi/cmd/internal/fabric"

func survey() *fabric.Survey {
	return &fabric.Survey{Error: "gompi was built without libfabric's headers, or for another machine; install libfabric-dev or libfabric-devel, and build it again"}
}
