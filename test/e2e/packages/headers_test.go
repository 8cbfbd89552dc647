//go:build e2e

package packages

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// withoutHeaders runs make in a mount namespace where libfabric's headers are hidden.
const withoutHeaders = `unshare --mount sh -ec 'mount -t tmpfs tmpfs /usr/include/rdma; exec make -s "$@"' sh "$@"`

func TestWithoutLibfabricsHeadersOnlyTheTransportIsLeftOut(t *testing.T) {
	t.Parallel()
	if err := testcluster.Available(); err != nil {
		testcluster.Missing(t, err.Error())
	}
	install, err := testcluster.Installed()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	lib := filepath.Join(dir, "lib/gompi/lib")
	out := run(t, withoutHeaders, "BUILD="+dir, "commands", lib+"/libgompi.so")
	if !strings.HasPrefix(out, "leaving out the libfabric transport: ") || strings.Count(out, "\n") != 1 {
		t.Errorf("want one line on what is left out, got:\n%s", out)
	}
	ring := filepath.Join(dir, "ring")
	// The front does not depend on the headers, and takes long to compile.
	run(t, `cp -P "$1"/lib/gompi/lib/libmpi_abi.so* "$3"
		cc -I"$1/lib/gompi/include" -o "$2" bench/programs/c/ring.c -L"$3" -Wl,-rpath,"$3" -lmpi_abi`, install.Prefix, ring, lib)
	const job = `GOMPI_TRANSPORT=$1 timeout 60 "$2/bin/gompi" run -n 2 "$3" </dev/null`
	contains(t, run(t, job, "shm,tcp", dir, ring), "2 ranks, sum 1\n")

	const reason = "built without libfabric's headers"
	_, err = shell(job, "ofi", dir, ring)
	contains(t, fmt.Sprint(err), reason)
	_, err = shell(`GOMPI_TRANSPORT=ofi "$1/bin/gompi" info`, dir)
	contains(t, fmt.Sprint(err), reason)
	_, err = shell(withoutHeaders, "BUILD="+dir, "LIBFABRIC=yes", "commands")
	contains(t, fmt.Sprint(err), "cannot build the libfabric transport: ")
}
