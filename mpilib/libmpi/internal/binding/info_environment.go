//go:build cgo

package binding

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// This file has the info objects in which the library describes the process and itself.

const (
	errABI errorClass = "MPI_ERR_ABI"

	// nodeResource is the one kind of hardware by which a communicator can be split.
	nodeResource = "gompi://node"
)

var memoryKinds = infoEntry{"mpi_memory_alloc_kinds", "mpi,system"}

// describeProcess returns what is known of a process with those arguments before it joins its job.
func describeProcess(args []string) *info {
	in := new(info)
	add := func(key, value string) {
		if value != "" && len(value) <= limitOf("MPI_MAX_INFO_VAL") {
			in.set(key, value)
		}
	}
	if len(args) > 0 {
		add("command", args[0])
		add("argv", strings.Join(args[1:], " "))
	}
	var system unix.Utsname
	_ = unix.Uname(&system) // cannot fail
	add("host", unix.ByteSliceToString(system.Nodename[:]))
	add("arch", unix.ByteSliceToString(system.Machine[:]))
	dir, _ := unix.Getwd() // left out if it has been removed
	add("wdir", dir)
	add("mpi_initial_errhandler", "mpi_errors_are_fatal")
	return in
}

// describeWorld fills MPI_INFO_ENV.
func describeWorld(requiredLevel int) {
	in := infos.get(Handle(constant("MPI_INFO_ENV")))
	*in = *describeProcess(os.Args)
	in.set("maxprocs", strconv.Itoa(world.core.Size()))
	in.set("thread_level", threadLevelName(requiredLevel))
}

// InfoCreateEnv is MPI_Info_create_env. Fortran passes no argc and argv, so they are not parameters.
func (c *Call) InfoCreateEnv(handle Ref) {
	argc, argv := c.arg(0), c.arrayArg(1, 8, "argv")
	args := os.Args
	if argc != 0 {
		args = nil
		for _, at := range argv.read(argc) {
			args = append(args, stringAt(Address(at)))
		}
	}
	handle.setHandle(infos.add(describeProcess(args)))
}

// GetHwResourceInfo is MPI_Get_hw_resource_info.
func (c *Call) GetHwResourceInfo(handle Ref) { handOutInfo(handle, infoEntry{nodeResource, "true"}) }

// AbiGetInfo is MPI_Abi_get_info.
func (c *Call) AbiGetInfo(handle Ref) { handOutInfo(handle, sizesOf("aint", "count", "offset")...) }

func sizesOf(types ...string) []infoEntry {
	var entries []infoEntry
	for _, name := range types {
		entries = append(entries, infoEntry{"mpi_" + name + "_size", strconv.Itoa(predefinedType(strings.ToUpper(name)).size)})
	}
	return entries
}

// AbiGetFortranInfo is MPI_Abi_get_fortran_info.
func (c *Call) AbiGetFortranInfo(handle Ref) {
	const optional = `logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 integer16
		real2 real4 real8 real16 complex4 complex8 complex16 complex32 double_complex`
	entries := sizesOf("logical", "integer", "real", "double_precision")
	for name := range strings.FieldsSeq(optional) {
		exists := namedType(strings.ToUpper(name)) != absent
		entries = append(entries, infoEntry{"mpi_" + name + "_supported", strconv.FormatBool(exists)})
	}
	handOutInfo(handle, entries...)
}

// AbiGetFortranBooleans is MPI_Abi_get_fortran_booleans.
func (c *Call) AbiGetFortranBooleans(size int, truth, falsehood Address, isSet Ref) {
	if !slices.Contains([]int{1, 2, 4, 8, 16}, size) {
		raise(errArg, "logical_size is %d; it must be 1, 2, 4, 8 or 16", size)
	}
	clear(falsehood.bytes(size))
	clear(truth.bytes(size))
	truth.bytes(size)[0] = 1
	isSet.setBool(true)
}

// AbiSetFortranBooleans is MPI_Abi_set_fortran_booleans, which is for libraries that know no Fortran.
func (c *Call) AbiSetFortranBooleans(int, Address, Address) {
	raise(errABI, "this library's Fortran booleans are 1 and 0, and cannot be set")
}

// AbiSetFortranInfo is MPI_Abi_set_fortran_info, which is for libraries that know no Fortran.
func (c *Call) AbiSetFortranInfo(Handle) {
	raise(errABI, "this library's Fortran types are fixed; MPI_Abi_get_fortran_info describes them")
}
