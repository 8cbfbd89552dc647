//go:build ofi

package main

import _ "github.com/gompi-hpc/gompi/mpilib/ofi"
