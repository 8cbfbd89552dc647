//go:build e2e

package packages

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// standInSpec is a package with a name and one file, which also stands in for the compiler, make and libfabric's headers.
const standInSpec = `Name: %[1]s
Version: 1
Release: 1
Summary: stand-in
License: none
BuildArch: noarch
Provides: gcc make libfabric-devel
%%description
%%install
install -D /dev/null '%%{buildroot}%[2]s'
%%files
%[2]s
`

// checkBuildRequires has rpmbuild check gompi's needs as on a RHEL host whose only package has that name and file.
func checkBuildRequires(t *testing.T, name, file string, defines ...string) error {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "stand-in.spec"), fmt.Appendf(nil, standInSpec, name, file), 0o644); err != nil {
		t.Fatal(err)
	}
	run(t, `rpmbuild --quiet -bb --define "_topdir $1" --define '__os_install_post %{nil}' "$1/stand-in.spec"
		rpm --dbpath "$1/db" --install --justdb --nodeps "$1"/RPMS/noarch/*.rpm
		sed 's/@VERSION@/1/; s/@DATE@/Thu Jan 01 2026/' rpmspec/gompi.spec.in >"$1/gompi.spec"
		mkdir -p "$1/SOURCES"
		tar -czf "$1/SOURCES/gompi-1.tar.gz" LICENSE`, dir)
	const checkOnly = `rpmbuild -bc --define '__spec_prep_cmd true' --define '__spec_build_cmd true' \
		--dbpath "$1/db" --define "_topdir $1" --define 'rhel 9' "${@:2}" "$1/gompi.spec"`
	_, err := shell(checkOnly, append([]string{dir}, defines...)...)
	return err
}

func TestTheRPMBuildNeedsSlurmsHeaderWhateverPackageHoldsIt(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "rpmbuild")
	const (
		header  = "/usr/include/slurm/slurm_version.h"
		openHPC = "--define=slurm_package slurm-ohpc"
	)
	for _, err := range []error{
		checkBuildRequires(t, "slurm-devel-ohpc", header, openHPC),
		checkBuildRequires(t, "slurm-devel", header),
		checkBuildRequires(t, "site-slurm", "/opt/slurm/include/slurm/slurm_version.h", "--define=slurm_prefix /opt/slurm"),
		checkBuildRequires(t, "other", "/usr/include/other.h", "--define=slurm_package none"),
	} {
		if err != nil {
			t.Error(err)
		}
	}
	err := checkBuildRequires(t, "slurm-ohpc-devel", "/usr/include/other.h", openHPC)
	contains(t, fmt.Sprint(err), header+" is needed by gompi-")
}
