package sampler

import (
	"path"
	"strings"
)

const vdso = "[vdso]"

// The files that a rank maps, by how their names start.
var (
	// mpiLibraries hold the MPI calls of some language.
	mpiLibraries = []string{
		"libmpi.", "libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpi_abi", "libmpich", "libmpifort", "libmpicxx", "libfmpich",
		"libmpi_cray", "libmpi_gnu", "libmpi_intel", "libmpi_nvidia", "libmpi_amd", "libmpi_aocc", "libmpi_ibm",
	}
	// runtimeLibraries run threads of their own, which may spin while the program does nothing.
	runtimeLibraries = []string{
		"libopen-pal", "libopen-rte", "libpmix", "mca_", "libmca_", "libevent-", "libevent_", "libucp", "libucs", "libuct", "libucm", "libfabric",
		"libpsm", "libibverbs", "libhcoll", "libucc", "libgomp", "libomp.", "libomp5", "libiomp", "libtbb", "libcuda.", "libhsa-runtime",
	}
	// systemLibraries do what their callers ask.
	systemLibraries = []string{
		vdso, "ld-linux", "ld-2.", "libc.", "libc-", "libpthread", "librt.", "librt-", "libm.", "libm-", "libmvec", "libgcc_s", "libstdc++", "libc++", "libgfortran",
	}
	pythonInterpreters = []string{"python", "libpython"}
)

func isNamed(object string, prefixes []string) bool { return hasAnyPrefix(path.Base(object), prefixes) }

func isMPI(object string) bool { return isNamed(object, mpiLibraries) }

func isRuntime(object string) bool { return isMPI(object) || isNamed(object, runtimeLibraries) }

func isSystem(object string) bool { return isNamed(object, systemLibraries) }

// isProgram reports whether object is the program, or a library that it has chosen.
func isProgram(object string) bool { return !isRuntime(object) && !isSystem(object) }

func isPython(object string) bool {
	return isNamed(object, pythonInterpreters) || isMPI4Py(object)
}

func isMPI4Py(object string) bool { return strings.Contains(object, "/mpi4py/") }
