// Package fabrics lists the libfabric providers that the tests run on, and builds
// the strict stand-in for RDMA hardware, which testdata/strict/strict.h describes.
//
// A test takes the configurations that [Selected] returns: the few that it names,
// or with the flag -fabrics all of them. It passes [Config.Env] to a job, or has
// [Each] run it again with those variables. The package does not load libfabric.
package fabrics

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

var (
	whole = flag.Bool("fabrics", false, "run on every provider and release of libfabric")
	seed  = flag.Int("fabrics.seed", 1, "what the stand-in's delays, refusals and order are drawn from")
)

// A Release is a build of libfabric.
type Release string

// The releases.
const (
	Debian Release = "1.17"
	Conda  Release = "2.x"
)

// A Config is a provider in one release.
type Config struct {
	Provider string // as in FI_PROVIDER
	Release  Release
}

// The providers that need no hardware.
var (
	RxM1     = Config{"tcp;ofi_rxm", Debian}
	RxM2     = Config{"tcp;ofi_rxm", Conda}
	RxD1     = Config{"udp;ofi_rxd", Debian}
	RxD2     = Config{"udp;ofi_rxd", Conda}
	Sockets1 = Config{"sockets", Debian}
	Sockets2 = Config{"sockets", Conda}
)

// The provider for InfiniBand and RoCE, which only the virtual machine has a device for.
var (
	Verbs1 = Config{"verbs;ofi_rxm", Debian}
	Verbs2 = Config{"verbs;ofi_rxm", Conda}
)

// The profiles of the stand-in.
var (
	StrictVerbs = Config{"strict_verbs", Debian}
	StrictCXI   = Config{"strict_cxi", Debian}
	StrictEFA   = Config{"strict_efa", Debian}
	StrictOPX   = Config{"strict_opx", Debian}

	Strict = []Config{StrictVerbs, StrictCXI, StrictEFA, StrictOPX}
)

// Whole reports whether the tests are to run on every configuration.
func Whole() bool { return *whole }

// Selected returns the usual configurations, or with -fabrics all that need no device.
// In the virtual machine it returns those that need its device.
func Selected(usual ...Config) []Config {
	if testcluster.InGuest() {
		return []Config{Verbs1, Verbs2}
	}
	if !Whole() {
		return usual
	}
	return append([]Config{RxM1, RxM2, RxD1, RxD2, Sockets1, Sockets2}, Strict...)
}

// IsStrict reports whether the provider is the stand-in.
func (c Config) IsStrict() bool { return strings.HasPrefix(c.Provider, "strict_") }

// String is a name for a subtest.
func (c Config) String() string {
	if c.IsStrict() {
		return c.Provider
	}
	return strings.ReplaceAll(c.Provider, ";ofi", "") + "-" + string(c.Release)
}

// Env returns the variables that make a process use the configuration, on this
// machine or on any host of a test cluster. They do not choose gompi's transport.
func (c Config) Env(t testing.TB) []string {
	t.Helper()
	env := []string{"FI_PROVIDER=" + c.Provider}
	if c.Release == Conda {
		lib := filepath.Join(peermpi.CondaPrefix("libfabric2"), "lib")
		if _, err := os.Stat(filepath.Join(lib, "libfabric.so.1")); err != nil {
			testcluster.MissingFromConda(t, "libfabric 2 is not installed: run ci/conda-peers")
		}
		return append(env, "LD_LIBRARY_PATH="+lib)
	}
	if _, err := os.Stat("/usr/include/rdma/fabric.h"); err != nil {
		testcluster.Missing(t, "libfabric-dev is not installed")
	}
	if c.IsStrict() {
		dir, err := standIn()
		if err != nil {
			t.Fatal(err)
		}
		env = append(env, "FI_PROVIDER_PATH="+dir, "FI_STRICT_DIR="+dir+"/sockets", fmt.Sprint("FI_STRICT_SEED=", *seed))
	}
	return env
}

// childVariable marks a process that Each has started.
const childVariable = "TEST_FABRIC"

// Each runs f as a subtest for each configuration, with GOMPI_TRANSPORT=ofi. libfabric reads
// its variables once, so each is a process of its own, which runs the test again up to this call.
func Each(t *testing.T, configs []Config, f func(*testing.T, Config)) {
	t.Helper()
	for _, c := range configs {
		t.Run(c.String(), func(t *testing.T) {
			if os.Getenv(childVariable) == c.String() {
				f(t, c)
				return
			}
			t.Parallel()
			runAgain(t, append(c.Env(t), childVariable+"="+c.String(), "GOMPI_TRANSPORT=ofi"))
		})
	}
}

func runAgain(t *testing.T, env []string) {
	t.Helper()
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), binary, testFlags(t)...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("with %s: %v\n%s", strings.Join(env, " "), err, out)
	}
}

// testFlags selects t, and below it what -run selects. It passes on the flags that change what a test does.
func testFlags(t *testing.T) []string {
	levels := strings.Split(t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	if asked := strings.Split(flag.Lookup("test.run").Value.String(), "/"); len(asked) > len(levels) {
		levels = append(levels, asked[len(levels):]...)
	}
	flags := []string{"-test.v", "-test.run=" + strings.Join(levels, "/")}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || f.Name == "test.short" {
			flags = append(flags, "-"+f.Name+"="+f.Value.String())
		}
	})
	// A child that hangs prints its stacks before this process runs out of time.
	if deadline, ok := t.Deadline(); ok {
		flags = append(flags, fmt.Sprint("-test.timeout=", time.Until(deadline)*9/10))
	}
	return flags
}
