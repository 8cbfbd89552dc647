//go:build e2e

package packages

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestOnlyThePluginRPMIsPinnedToSlurm(t *testing.T) {
	t.Parallel()
	plugin, main := one(t, rpms(t), pluginRPM), one(t, rpms(t), mainRPM)
	contains(t, run(t, `rpm -qp --requires "$1"`, plugin), "slurm = "+slurmVersion(t)+"\n", "gompi >= "+version.Release+"\n")
	contains(t, plugin, ".slurm"+slurmVersion(t))
	if requires := run(t, `rpm -qp --requires "$1"`, main); strings.Contains(requires, "slurm") {
		t.Errorf("the main package requires:\n%s", requires)
	}
	contains(t, run(t, `rpm -qp --qf '[%{FILEFLAGS:fflags} %{FILENAMES}\n]' "$1"`, main), "cn /etc/gompi/gompi.conf\n")
}

func wantNoOtherMPIAmong(t *testing.T, relations string) {
	t.Helper()
	if found := regexp.MustCompile(`libmpi[._]|libgompi|mpich|openmpi|pkgconfig|shlibs|triggers`).FindString(relations); found != "" {
		t.Errorf("%q is among the library's relations:\n%s", found, relations)
	}
}

func TestTheLibrarysRPMNeitherStandsInForAnotherMPINorNeedsOne(t *testing.T) {
	t.Parallel()
	relations := run(t, `rpm -qp --provides --requires "$1"`, one(t, rpms(t), libraryRPM))
	contains(t, relations, "gompi = "+version.Release+"\n", "libc.so.6")
	wantNoOtherMPIAmong(t, relations)
}

func TestTheRPMsOnlySuggestLibfabric(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{mainRPM, libraryRPM} {
		rpm := one(t, rpms(t), pattern)
		contains(t, run(t, `rpm -qp --suggests "$1"`, rpm), "libfabric\n")
		if requires := run(t, `rpm -qp --requires "$1"`, rpm); strings.Contains(requires, "fabric") {
			t.Errorf("%s requires:\n%s", rpm, requires)
		}
	}
}

func TestTheLibrarysDebNeitherStandsInForAnotherMPINorNeedsOne(t *testing.T) {
	t.Parallel()
	skipUnlessEverything(t)
	relations := run(t, `dpkg-deb --field "$1" Provides Depends; dpkg-deb --ctrl-tarfile "$1" | tar -t`, one(t, debs(t), "gompi-libmpi_*.deb"))
	contains(t, relations, "gompi (= "+version.Release+"-", "libc6", "./control\n")
	wantNoOtherMPIAmong(t, relations)
}

func TestInstallingOnlyTheLibraryGivesAnMpiexecThatWorks(t *testing.T) {
	t.Parallel()
	if _, err := testcluster.Installed(); err != nil { // which builds what make is told to leave
		t.Fatal(err)
	}
	const script = `flock . make install-libmpi -o libmpi -o commands PREFIX="$1" DESTDIR= >/dev/null; timeout 60 "$1/lib/gompi/bin/mpiexec" -n 2 echo rank </dev/null`
	contains(t, run(t, script, t.TempDir()), "rank\nrank\n")
}

func TestRPMLint(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "rpmlint")
	contains(t, run(t, `rpmlint --strict --config rpmspec/rpmlint.toml "$1"/*.rpm`, rpms(t)), "4 packages", " 0 errors, 0 warnings")
}

func TestTarballIsReproducible(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, `make dist DIST="$1" && cmp "$1"/gompi-*.tar.gz "$2"`, dir, tarball(t))
}

func TestEveryCommandHasAManPageAndCompletion(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "man", "cpio")
	root := t.TempDir()
	run(t, `rpm2cpio "$2" | (cd "$1" && cpio -id)`, root, one(t, rpms(t), mainRPM))
	listed := run(t, `"$1/usr/bin/gompi" __complete '' 2>/dev/null`, root)
	commands := regexp.MustCompile(`(?m)^([a-z]+)\t`).FindAllStringSubmatch(listed, -1)
	contains(t, listed, "run\t", "dvm\t", "info\t")
	pages := []string{"gompi", "gompid", "gompi.conf", "gompi-dvm-start", "gompi-fabric"}
	for _, match := range commands {
		if match[1] != "help" && match[1] != "completion" {
			pages = append(pages, "gompi-"+match[1])
		}
	}
	for _, page := range pages {
		text := run(t, `LC_ALL=C.UTF-8 MANWIDTH=200 man --warnings -M "$1/usr/share/man" "$2"`, root, page)
		contains(t, text, "NAME\n       "+page+" - ")
		if strings.Contains(text, "troff:") {
			t.Errorf("%s has warnings:\n%s", page, text)
		}
	}
	contains(t, run(t, `. "$1/usr/share/bash-completion/completions/gompi"; complete -p gompi`, root), "-F __start_gompi")
}
