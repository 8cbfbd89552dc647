//go:build cgo

package binding

import (
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// A binaryInterface is all that differs between ABIs.
type binaryInterface struct {
	constants     map[string]int
	handleWidth   int // in C
	statusSize    int
	statusPrivate int // the offset of two ints that are the library's
	fortranKeyval int // what Fortran adds to a predefined key

	numberings     []numbering // by kind of handle
	fortranNumbers map[Handle]int

	// The constants that most calls need.
	anySource, anyTag, procNull, undefined int
	statusSource, statusTag, statusError   int // offsets
	inPlace, statusIgnore                  Address
}

var abi binaryInterface

// absent is the value of a constant that the ABI lacks. No argument is equal to it.
const absent = math.MinInt

// constant returns the value of a name such as MPI_ANY_TAG.
func constant(name string) int {
	if value, ok := abi.constants[name]; ok {
		return value
	}
	return absent
}

// adopt sets the ABI, and makes the predefined objects that need no session.
func adopt(b binaryInterface) {
	abi = b
	abi.anySource = constant("MPI_ANY_SOURCE")
	abi.anyTag = constant("MPI_ANY_TAG")
	abi.procNull = constant("MPI_PROC_NULL")
	abi.undefined = constant("MPI_UNDEFINED")
	abi.statusSource = 4 * constant("MPI_F_SOURCE")
	abi.statusTag = 4 * constant("MPI_F_TAG")
	abi.statusError = 4 * constant("MPI_F_ERROR")
	abi.inPlace = Address(constant("MPI_IN_PLACE"))
	abi.statusIgnore = Address(constant("MPI_STATUS_IGNORE"))

	openHandleTables()
	predefineErrhandlers()
	predefineDatatypes()
	predefineOps()
	predefineFiles()
	predefineRequests()
	groups.predefine("MPI_GROUP_EMPTY", new(core.Group))
	infos.predefine("MPI_INFO_ENV", new(info))
}
