//go:build e2e

// Package packages tests the tarball, the RPMs and the Debian packages: as files, and installed by rpm and dpkg on
// the hosts of a running cluster.
package packages

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

var everything = flag.Bool("packaging", false, "also run what only make packaging runs")

// skipUnlessEverything leaves out a test that builds gompi once more.
func skipUnlessEverything(t *testing.T) {
	t.Helper()
	if !*everything {
		t.Skip("make packaging runs this")
	}
}

// Compressing the packages and optimizing the library's entry points would take most of these tests' time.
const quickRPM = `--define '_binary_payload w0.ufdio' --define '_source_payload w0.ufdio' --define 'optflags -O0'`

var quickBuilds = []string{"DPKG_DEB_COMPRESSOR_TYPE=none", "DEB_CFLAGS_SET=-O0", "DEB_CPPFLAGS_SET=", "RPM_FLAGS=" + quickRPM}

// shell runs a script in the checkout, with args as $1 and so on.
func shell(script string, args ...string) (string, error) {
	checkout, err := testcluster.Checkout()
	if err != nil {
		return "", err
	}
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env = checkout, slices.Concat(os.Environ(), quickBuilds, []string{"MAKEFLAGS="})
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return string(out), nil
}

func run(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := shell(script, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// made returns a function that gives the directory in which a make target has put its files, made once.
func made(target string, tools ...string) func(*testing.T) string {
	once := sync.OnceValues(func() (string, error) {
		dir, err := testcluster.MkdirTemp(target)
		if err == nil {
			_, err = shell(`make "$1" DIST="$2"`, target, dir)
		}
		return dir, err
	})
	return func(t *testing.T) string {
		t.Helper()
		testcluster.Need(t, tools...)
		dir, err := once()
		if err != nil {
			t.Fatal(err)
		}
		return dir
	}
}

var (
	rpms = made("rpm", "rpmbuild")
	debs = made("deb", "dpkg-buildpackage", "dh")
)

// one returns the only file in dir that matches a pattern.
func one(t *testing.T, dir, pattern string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(dir, pattern))
	if err != nil || len(found) != 1 {
		t.Fatalf("%s in %s: found %q, %v", pattern, dir, found, err)
	}
	return found[0]
}

const (
	mainRPM    = "gompi-[0-9]*[^c].rpm" // not .src.rpm
	pluginRPM  = "gompi-slurm-*.rpm"
	libraryRPM = "gompi-libmpi-*.rpm"
)

func tarball(t *testing.T) string { return one(t, rpms(t), "gompi-*.tar.gz") }

// slurmVersion asks Slurm itself, not its headers as the packaging does.
func slurmVersion(t *testing.T) string {
	return strings.Fields(run(t, `"$1/sbin/slurmd" -V`, testcluster.SlurmPrefix()))[1]
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
