//go:build gompi_nolibfabric

package ofi

import (
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// make sets the tag where it has no headers, so that a job that asks for ofi is told why there is none.
func init() {
	transport.Register(transport.Driver{Name: "ofi", Reach: transport.OwnJob, Required: true, Open: refuse})
}

func refuse(transport.Engine, transport.Config) (transport.Transport, error) {
	return nil, errors.New("gompi was built without libfabric's headers; install libfabric-dev or libfabric-devel, and build it again")
}
