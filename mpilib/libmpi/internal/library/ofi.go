//go:build cgo

package main

import _ "github.com/gompi-hpc/gompi/mpilib/ofi"
