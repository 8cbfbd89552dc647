//go:build e2e

package packages

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// overlay is shell code that makes changes to the directories in "$@" private to this mount namespace.
const overlay = `for dir; do
	mkdir -p "/run/overlay$dir/upper" "/run/overlay$dir/work"
	mount -t overlay overlay -o "lowerdir=$dir,upperdir=/run/overlay$dir/upper,workdir=/run/overlay$dir/work" "$dir"
done
`

// bareCluster starts Slurm with no gompi, on hosts that each have their own copy of the directories that packages
// write to.
func bareCluster(t *testing.T, in testcluster.Install) *testcluster.Cluster {
	t.Helper()
	c := testcluster.Start(t, testcluster.Config{Install: in, Setup: func(c *testcluster.Cluster) error {
		for _, host := range c.Hosts() {
			if _, err := c.Shell(host, overlay+`mkdir -p /opt/slurm/lib/slurm`, "/usr", "/opt", "/var/lib", "/var/log"); err != nil {
				return err
			}
		}
		return nil
	}})
	expectNoPlugin(t, c)
	return c
}

func expectNoPlugin(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	if r := c.Run(t, "srun", "--mpi=list"); !strings.Contains(r.Stdout+r.Stderr, "pmi2") || strings.Contains(r.Stdout+r.Stderr, "gompi") {
		t.Fatalf("want a list of plugins without gompi: %v", r)
	}
}

// onEveryHost runs a package manager in the safe order for installing, nodes first, or its reverse for removing.
// Its scriptlets must reload each slurmd.
func onEveryHost(t *testing.T, c *testcluster.Cluster, installing bool, script string, args ...string) {
	t.Helper()
	hosts := c.Hosts()
	if installing {
		slices.Reverse(hosts)
	}
	for _, host := range hosts {
		out := c.Root(t, host, script+" 2>&1", args...)
		if reloaded := strings.Contains(out, "reloaded slurmd"); reloaded != (host != testcluster.Head) {
			t.Fatalf("on %s:\n%s", host, out)
		}
	}
	if installing {
		for _, node := range c.Nodes {
			testcluster.Eventually(t, "slurmd on "+node+" to load the plugin", func() bool {
				return strings.Contains(c.Root(t, node, `cat /proc/$(cat /run/slurmd.pid)/maps`), "mpi_gompi.so")
			})
		}
	}
}

func runGoJob(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	ring := testcluster.GoProgram(t, "../../../bench/programs/ring")
	contains(t, c.Srun(t, "-N4", "-n64", ring).OK(t), "64 ranks, sum 2016\n")
}

// runCJobs runs a program built with the library's module, and one built for Open MPI, which must otherwise keep its own.
func runCJobs(t *testing.T, c *testcluster.Cluster, moduleDir string) {
	t.Helper()
	testcluster.Need(t, "modulecmd")
	const source = "../../../bench/programs/c/ring.c"
	text, err := os.ReadFile(source)
	if err != nil {
		t.Fatal(err)
	}
	const script = `eval "$(MODULEPATH=$1 modulecmd sh load gompi-libmpi)"
		command -v mpicc; printf %s "$2" >ring.c; mpicc -o ring ring.c; ldd ring
		srun -N2 -n4 ./ring; mpiexec -n 3 gompi exec "$3"`
	forOpenMPI := testcluster.CProgram(t, peermpi.OpenMPI4(), source)
	out := c.Run(t, "sh", "-ec", script, "sh", moduleDir, string(text), forOpenMPI).OK(t)
	contains(t, out, "/usr/lib/gompi/bin/mpicc\n", "/usr/lib/gompi/lib/libmpi_abi.so.1", "4 ranks, sum 6\n", "3 ranks, sum 3\n")

	found := c.Root(t, "n1", `ldconfig -X -C /run/ld.cache; ldconfig -p -C /run/ld.cache; ldd "$1"`, forOpenMPI)
	if !strings.Contains(found, "libmpi.so.40") || strings.Contains(found, "/lib/gompi/") {
		t.Errorf("the system's linker must find Open MPI, and not gompi's library:\n%s", found)
	}
}

const (
	editSettings = `echo 'GOMPI_STALL_REPORT = 77s' >>/etc/gompi/gompi.conf`
	// Debian's RPM database knows nothing of the shell, the C library or Slurm.
	rpmInstall = `rpm --dbpath /run/rpm --nodeps --upgrade --replacepkgs "$@"`
)

// expectRemoved checks that only the admin's settings are left, and that Slurm still works.
func expectRemoved(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	expectNoPlugin(t, c)
	c.Run(t, "srun", "-N4", "true").OK(t)
	if left := c.Root(t, "n1", `find /run/overlay/usr/upper -ipath '*gompi*'`); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
	contains(t, c.Root(t, "n1", "cat /etc/gompi/*"), "= 77s\n")
	c.AssertClean(t)
}

func systemInstall(t *testing.T) testcluster.Install {
	empty, err := testcluster.MkdirTemp("no-plugins")
	if err != nil {
		t.Fatal(err)
	}
	return testcluster.Install{Prefix: "/usr", PluginDir: empty} // Slurm's own plugin directory follows it
}

func needSystemSlurm(t *testing.T) {
	if testcluster.SlurmPrefix() != "/usr" {
		t.Skip("the packages would be installed into a Slurm that the hosts share")
	}
}

func TestRPMsInstallUpgradeAndRemoveOnARunningCluster(t *testing.T) {
	t.Parallel()
	needSystemSlurm(t)
	main, plugin := one(t, rpms(t), mainRPM), one(t, rpms(t), pluginRPM)
	c := bareCluster(t, systemInstall(t))
	onEveryHost(t, c, true, rpmInstall, main, plugin, one(t, rpms(t), libraryRPM))

	runCJobs(t, c, "/usr/share/modulefiles")
	ring := testcluster.CProgram(t, peermpi.OpenMPI4(), "../../../bench/programs/c/ring.c")
	contains(t, c.Srun(t, "-N4", "-n8", ring).OK(t), "8 ranks, sum 28\n")
	contains(t, c.Run(t, "gompi", "doctor").OK(t), c.Nodes...)

	c.Root(t, "n1", editSettings)
	c.Root(t, "n1", rpmInstall, main)
	contains(t, c.Do(t, testcluster.Cmd{Host: "n1", Args: []string{"gompi", "info"}}).OK(t), "77s", "/etc/gompi/gompi.conf:")
	runGoJob(t, c)

	onEveryHost(t, c, false, `rpm --dbpath /run/rpm --erase gompi gompi-slurm gompi-libmpi`)
	expectRemoved(t, c)
}

func TestDebsInstallUpgradeAndRemoveOnARunningCluster(t *testing.T) {
	t.Parallel()
	skipUnlessEverything(t)
	needSystemSlurm(t)
	main, plugin := one(t, debs(t), "gompi_*.deb"), one(t, debs(t), "gompi-slurm_*.deb")
	slurm := slurmVersion(t)
	contains(t, run(t, `dpkg-deb --field "$1" Depends`, plugin), "(>= "+slurm+"~)", "(<< "+slurm+".0~)")
	c := bareCluster(t, systemInstall(t))
	const dpkg = "dpkg --no-triggers --force-unsafe-io "
	onEveryHost(t, c, true, dpkg+`--install "$@"`, main, plugin, one(t, debs(t), "gompi-libmpi_*.deb"))
	runCJobs(t, c, "/usr/share/modules/modulefiles")

	c.Root(t, "n1", editSettings)
	c.Root(t, "n1", dpkg+`--install "$1"`, main)
	runGoJob(t, c)

	onEveryHost(t, c, false, dpkg+"--remove gompi gompi-slurm gompi-libmpi")
	expectRemoved(t, c)
}

func TestTarballBuildsOfflineForOtherPrefixes(t *testing.T) {
	t.Parallel()
	skipUnlessEverything(t)
	testcluster.Need(t, "modulecmd")
	if err := testcluster.Available(); err != nil {
		testcluster.Missing(t, err.Error())
	}
	dir, err := testcluster.MkdirTemp("opt")
	if err != nil {
		t.Fatal(err)
	}
	// With no network and no module cache, and a Slurm that seems to be under /opt/slurm.
	const build = `tarball=$1 top=$2; set -- /opt
		mount -t tmpfs tmpfs /run` + "\n" + overlay + `
		mkdir -p /opt/slurm/lib/slurm; touch /opt/slurm/lib/slurm/auth_munge.so
		[ -e /opt/slurm/include ] || ln -s "${SLURM_PREFIX:-/usr}/include" /opt/slurm/include
		GOMODCACHE=/run/empty rpmbuild -tb --without libmpi ` + quickRPM + ` --define "_topdir $top" --define '_prefix /opt/gompi' \
			--define 'slurm_prefix /opt/slurm' --define 'slurm_package none' "$tarball"`
	run(t, `unshare --net --mount sh -ec "$1" sh "$2" "$3"`, build, tarball(t), dir)

	main, plugin := one(t, dir, "RPMS/*/"+mainRPM), one(t, dir, "RPMS/*/"+pluginRPM)
	for file := range strings.Lines(run(t, `rpm -qpl "$@"`, main, plugin)) {
		if !slices.ContainsFunc([]string{"/opt/gompi/", "/opt/slurm/lib/slurm/", "/etc/gompi"}, func(p string) bool { return strings.HasPrefix(file, p) }) {
			t.Errorf("the packages hold %s", file)
		}
	}

	// The hosts' PATH does not have /opt/gompi, and srun is not told of gompi: the module does both.
	c := bareCluster(t, testcluster.Install{Prefix: os.DevNull, PluginDir: "/opt/slurm/lib/slurm"})
	onEveryHost(t, c, true, rpmInstall, main, plugin)
	const withModule = `eval "$(MODULEPATH=/opt/gompi/share/modulefiles modulecmd sh load gompi)"
		command -v gompi; srun -N2 -n4 "$1"; mpiexec -n 3 "$1"`
	out := c.Run(t, "sh", "-ec", withModule, "sh", testcluster.GoProgram(t, "../../../bench/programs/ring")).OK(t)
	contains(t, out, "/opt/gompi/bin/gompi\n", "4 ranks, sum 6\n", "3 ranks, sum 3\n")
}
